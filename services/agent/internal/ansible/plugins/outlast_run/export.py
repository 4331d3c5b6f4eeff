"""Writes an inventory as a folder that needs none of its scripts and plugins.

Variables stay at their level of precedence: those that the sources set go into one YAML inventory,
and the files in group_vars and host_vars are copied unread, so what is encrypted stays so.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ansible import constants

from outlast_run import marked_yaml, settings, vault
from outlast_run.listing import EXPORT_FILE, files_of
from outlast_run.marked_yaml import bare, plain

FOLDER = settings.PRIVATE / "export"


def write(inventory: Any, loader: Any, hosts: list[str]) -> None:
    """Export these of the inventory's hosts, and all its groups."""
    FOLDER.mkdir()
    kept = set(hosts)
    text = marked_yaml.dump(document(inventory, kept))
    (FOLDER / EXPORT_FILE).write_bytes(vault.encrypt_like(files_of(inventory), text, loader))

    folders = [path if path.is_dir() else path.parent for path in map(Path, inventory._sources)]
    copy_variables("group_vars", folders, (), loader)
    copy_variables("host_vars", folders, inventory.hosts.keys() - kept, loader)


def document(inventory: Any, kept: set[str]) -> dict[str, object]:
    """Give every group at the top level. A host's variables stand where it first appears."""
    sources = [None, *files_of(inventory)]
    undefined = set(kept)

    def define(host: Any) -> object:
        if host.name not in undefined:
            return None
        undefined.remove(host.name)
        variables = dict(host.vars)
        # These name files that are gone once the update ends. Ansible sets them anew.
        if variables.get("inventory_file") in sources:
            variables.pop("inventory_file", None)
            variables.pop("inventory_dir", None)
        return plain(variables) or None

    groups: dict[str, object] = {}
    for group in inventory.groups.values():
        priority = {} if group.priority == 1 else {"ansible_group_priority": group.priority}
        parts = {
            "vars": plain({**group.vars, **priority}),
            "hosts": {bare(host.name): define(host) for host in group.hosts if host.name in kept},
            "children": {bare(child.name): None for child in group.child_groups},
        }
        groups[bare(group.name)] = {name: part for name, part in parts.items() if part}
    return groups


def copy_variables(kind: str, folders: list[Path], dropped: Collection[str], loader: Any) -> None:
    """Copy the group_vars or host_vars of some folders into one. Later ones win."""
    by_owner: dict[str, list[Path]] = {}
    for folder in folders:
        for entry in sorted((folder / kind).glob("*")):
            has_suffix = entry.suffix in constants.YAML_FILENAME_EXTENSIONS
            owner = entry.stem if has_suffix else entry.name
            if owner not in dropped and entry.exists():
                by_owner.setdefault(owner, []).append(entry)

    for owner, entries in by_owner.items():
        places = list(dict.fromkeys(entry.parent for entry in entries))
        if len(places) == 1:
            for entry in dict.fromkeys(entries):
                copy(entry, FOLDER / kind / entry.name)
            continue
        files = [file for place in places for file in loader.find_vars_files(str(place), owner)]
        for number, file in enumerate(files):
            copy(Path(os.fsdecode(file)), FOLDER / kind / owner / f"{number:06}")


def copy(source: Path, target: Path) -> None:
    """Follow links, as what they lead to is not exported."""
    if source.is_dir():
        for entry in source.iterdir():
            copy(entry, target / entry.name)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
