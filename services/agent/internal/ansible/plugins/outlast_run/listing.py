"""Reports an inventory's hosts and groups. It reads no variable, so it needs no vault password."""

from __future__ import annotations

from typing import Any

from ansible import constants
from ansible.plugins.loader import inventory_loader

from outlast_run import wire

EXPORT_FILE = "outlast-export.yml"
FILE_READERS = ("ini", "toml", "yaml")


def files_of(inventory: Any) -> list[str]:
    """Give the files that were read. Ansible lists a folder among them as None."""
    return list(filter(None, inventory._inventory.processed_sources))


class Listing:
    """Made before any source is read, so as to see which of them are plain files."""

    def __init__(self) -> None:
        self._plain: set[str] = set()
        for name in constants.INVENTORY_ENABLED:
            if name.removeprefix("ansible.builtin.") in FILE_READERS:
                self._watch(inventory_loader.get(name, class_only=True))

    def _watch(self, reader: Any) -> None:
        parse = reader.parse

        def parse_plain(plugin: Any, data: Any, loader: Any, path: str, cache: bool = True) -> None:
            parse(plugin, data, loader, path, cache=cache)
            self._plain.add(path)

        reader.parse = parse_plain

    def report(self, inventory: Any, hosts: list[str]) -> None:
        """Report these of the inventory's hosts, and all its groups."""
        index = {name: i for i, name in enumerate(hosts)}
        groups = [
            {
                "name": group.name,
                "hosts": [index[host.name] for host in group.hosts if host.name in index],
                "children": [child.name for child in group.child_groups],
            }
            for group in inventory.groups.values()
            if group.name not in ("all", "ungrouped")
        ]
        volatile = any(
            source not in self._plain and not source.endswith("/" + EXPORT_FILE)
            for source in files_of(inventory)
        )
        wire.report(listing={"hosts": hosts, "groups": groups}, volatile=volatile)
