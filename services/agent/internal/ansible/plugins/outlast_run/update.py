"""Turns a run of ansible-inventory into an inventory update.

Its own output would not do: it flattens precedence, decrypts variables, drops empty groups and
marks, and before 2.15 takes no limit.
"""

from __future__ import annotations

import sys
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.inventory import manager
from ansible.plugins.loader import inventory_loader
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from outlast_run import export, redaction, settings, vault, wire
from outlast_run.encoding import encode
from outlast_run.listing import Listing
from outlast_run.settings import ORDER


def install() -> None:
    """Take over when Ansible has read the empty inventory on its command line."""

    def take_over(_: object, loader: Any, **__: object) -> None:
        run(loader)
        sys.exit(0)

    VariableManager.__init__ = take_over


def run(loader: Any) -> None:
    redaction.register_secrets()
    listing = Listing()
    vault.load_passwords(loader)
    # Under `run_vars_plugins = start`, Ansible would mix group_vars into the sources' own.
    manager.get_vars_from_inventory_sources = lambda *_: {}
    inventory = manager.InventoryManager(loader, ORDER.sources or constants.DEFAULT_HOST_LIST)
    hosts = construct(inventory, loader) if ORDER.construct else list(inventory.hosts)
    if ORDER.export:
        try:
            export.write(inventory, loader, hosts)
        except (OSError, ValueError) as error:
            raise AnsibleError(f"the inventory could not be saved: {error}") from None
    describe(inventory, set(hosts))
    listing.report(inventory, hosts)
    wire.write(wire.OUTCOME, encode({"explanation": "" if hosts else "it found no hosts"}))


def construct(inventory: Any, loader: Any) -> list[str]:
    """Run the constructed plugin, and give the hosts within the limit."""
    vault.skip_locked_files(loader)
    plugin = inventory_loader.get("constructed")
    plugin.parse(inventory._inventory, loader, str(settings.PRIVATE / "source_vars.yml"))
    inventory.reconcile_inventory()
    inventory.subset(ORDER.limit or None)
    kept = {host.name for host in inventory.get_hosts()}
    return [name for name in inventory.hosts if name in kept]


def describe(inventory: Any, hosts: set[str]) -> None:
    """Print each group's size. Variables may be secret, and are not printed."""
    lines = []
    for group in inventory.groups.values():
        count = sum(host.name in hosts for host in group.get_hosts())
        if count or group.name != "ungrouped":
            lines.append(f"{group.name}: {count} {'host' if count == 1 else 'hosts'}")
    Display().display("\n".join(lines))
