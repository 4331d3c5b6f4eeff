"""Prepares a playbook's run once its inventory is read: lists the hosts, and narrows them down."""

from __future__ import annotations

from typing import Any

from ansible import constants, context
from ansible.cli import CLI
from ansible.inventory.manager import InventoryManager
from ansible.utils.context_objects import CLIArgs

from outlast_run import wire
from outlast_run.encoding import one_line
from outlast_run.listing import Listing
from outlast_run.setbacks import some_of
from outlast_run.settings import ORDER


def install() -> None:
    """Act where Ansible applies the limit."""
    listing = Listing()
    apply_limit = CLI.get_host_list

    def get_host_list(inventory: Any, subset: object, pattern: str = "all") -> Any:
        if ORDER.list_hosts:
            listing.report(inventory, list(inventory.hosts))
        if ORDER.module_name:
            from outlast_run import ad_hoc

            ad_hoc.write_playbook()
        hosts = apply_limit(inventory, subset, pattern)
        if ORDER.only_hosts or ORDER.slice_count:
            narrow(inventory)
        return hosts

    CLI.get_host_list = staticmethod(get_host_list)
    if ORDER.only_hosts or ORDER.slice_count:
        # The command line has a limit that stops Ansible, in case this code is never reached.
        context.CLIARGS = CLIArgs({**context.CLIARGS, "subset": ORDER.limit or None})


def narrow(inventory: Any) -> None:
    """Filter by name, wherever the limit applies. As patterns, names could match other hosts."""
    only = set(ORDER.only_hosts)
    of_other_slices: set[str] = set()
    if ORDER.slice_count:
        names = sorted(ORDER.sliced_hosts or inventory.hosts)
        own = names[ORDER.slice_number - 1 :: ORDER.slice_count]
        of_other_slices = set(inventory.hosts).difference(own)
    # The implicit localhost takes whichever of its names is used first.
    local = not only.isdisjoint(constants.LOCALHOST)
    unfiltered = InventoryManager.get_hosts

    def get_hosts(
        manager: Any,
        pattern: object = "all",
        ignore_limits: bool = False,
        *args: object,
        **kwargs: object,
    ) -> Any:
        hosts = unfiltered(manager, pattern, ignore_limits, *args, **kwargs)
        if ignore_limits or manager is not inventory:
            return hosts
        if only:
            hosts = [host for host in hosts if host.name in only or (local and host.implicit)]
        return [host for host in hosts if host.name not in of_other_slices]

    InventoryManager.get_hosts = get_hosts

    notes = []
    if missing := sorted(only.difference(inventory.hosts, constants.LOCALHOST)):
        named = one_line(some_of(missing), 300)
        notes.append(f"it was to run on hosts that are not in the inventory: {named}")
    if ORDER.slice_count and not inventory.get_hosts():
        which = f"slice {ORDER.slice_number} of {ORDER.slice_count}"
        notes.append(f"{which} has none of the hosts that the job is limited to")
    if notes:
        ORDER.why_idle = f"nothing ran: {notes[-1]}"
        wire.report(notes=notes)
