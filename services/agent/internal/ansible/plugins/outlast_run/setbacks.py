"""Says in a sentence which hosts failed, where and why."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

HOSTS_NAMED = 3


def some_of(names: list[str]) -> str:
    """Name the first few hosts, and count the rest."""
    text = ", ".join(names[:HOSTS_NAMED])
    return text if len(names) <= HOSTS_NAMED else f"{text} and {len(names) - HOSTS_NAMED} more"


class Setback(NamedTuple):
    """Where and why a host last failed."""

    task: str
    reason: str
    remedy: str


def remedy_for(reason: str) -> str:
    """Say what to do where ssh does not. A key that has changed fails with the same words."""
    if "Host key verification failed" in reason:
        return "check the host's key, and put it in /etc/ssh/ssh_known_hosts where the job runs"
    return ""


def explain_hosts(verb: str, hosts: Mapping[str, int], setbacks: Mapping[str, Setback]) -> str:
    """Name the first few of the hosts that the recap counts, and tell the first one's story."""
    names = sorted(name for name, count in hosts.items() if count)
    if not names:
        return ""
    first = setbacks.get(names[0])
    alike = names
    if first:
        alike = [name for name in names if name in setbacks and setbacks[name].task == first.task]
    text = f"{some_of(alike)} {verb}"
    if first:
        text += f' at the task "{first.task}"' + (f": {first.reason}" if first.reason else "")
        if first.remedy:
            text += f" ({first.remedy})"
    if len(names) > len(alike):
        text += f"; {len(names) - len(alike)} more {verb} elsewhere"
    return text
