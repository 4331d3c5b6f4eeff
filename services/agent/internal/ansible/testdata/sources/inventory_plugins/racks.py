"""An inventory plugin of the project's own."""

from typing import Any

from ansible.plugins.inventory import BaseInventoryPlugin


class InventoryModule(BaseInventoryPlugin):
    NAME = "racks"

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        inventory.add_host("loose")
        inventory.set_variable("loose", "v_plugin", {"rack": "12", "row": "{{ 3 + 3 }}"})
