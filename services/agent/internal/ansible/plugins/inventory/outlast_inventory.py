"""Reads the inventories that updates export.

It is also the one plugin that Ansible loads before it reads any source, and that ansible-inventory
loads at all, so whatever must happen that early begins here.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ansible import template
from ansible.plugins.inventory import BaseInventoryPlugin

sys.path.append(str(Path(__file__).parents[1]))
from outlast_run import settings
from outlast_run.listing import EXPORT_FILE


class InventoryModule(BaseInventoryPlugin):
    """An export is a YAML inventory.

    But a project may have turned the yaml plugin off, and that takes a host's name for a pattern.
    """

    NAME = "outlast_inventory"

    def verify_file(self, path: str) -> bool:
        return Path(path).name == EXPORT_FILE

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        trust = {"trusted_as_template": True} if hasattr(template, "trust_as_template") else {}
        groups = loader.load_from_file(path, **trust)
        names = {name: inventory.add_group(name) for name in groups}
        for name, parts in groups.items():
            group = inventory.groups[names[name]]
            for variable, value in parts.get("vars", {}).items():
                group.set_variable(variable, value)
            for child in parts.get("children", {}):
                inventory.add_child(group.name, names[child])
            for host, variables in parts.get("hosts", {}).items():
                inventory.add_host(host, group.name)
                for variable, value in (variables or {}).items():
                    inventory.hosts[host].set_variable(variable, value)


if settings.APPLY and settings.ORDER.update:
    from outlast_run import update

    update.install()
elif settings.APPLY:
    from outlast_run import targets

    targets.install()
