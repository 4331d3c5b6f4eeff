"""Keeps from events what no_log hides.

Ansible censors a result before callbacks see it. But an event holds more than any of them prints,
and what the censored result keeps differs between versions.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from outlast_run.redaction import field, key_in, redact

# In Ansible's own words.
CENSORED = {
    "censored": "the output has been hidden due to the fact that 'no_log: true' "
    "was specified for this result"
}
HARMLESS = ("changed", "attempts", "retries")


def hides(result: Any) -> bool:
    """A no_log that could not be evaluated is still text, and counts as true."""
    values = result._result
    return bool(result._task.no_log) or is_marked(values) or any(map(is_marked, items_of(values)))


def is_marked(values: object) -> bool:
    return isinstance(values, Mapping) and (
        bool(field(values, "_ansible_no_log"))
        or field(values, "censored") in (CENSORED["censored"], redact(CENSORED["censored"]))
    )


def items_of(values: Mapping[str, object]) -> list[object]:
    items = field(values, "results")
    return items if isinstance(items, list) else []


def shown(result: Any) -> Mapping[str, object]:
    """Give what may be shown of a result's values."""
    values: Mapping[str, object] = result._result
    if not hides(result):
        return values
    kept = (name for name in HARMLESS if key_in(values, name) in values)
    return {**CENSORED, **{name: field(values, name) for name in kept}}
