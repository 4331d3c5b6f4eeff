"""Keeps a key that was given at launch from ever being evaluated as Jinja.

Before 2.19, Ansible looks for marked text in a mapping's values but not in its keys. Text made from
such a key, as by to_json, would lose the mark.
"""

from __future__ import annotations

from typing import Any

from ansible import template
from ansible.plugins.callback import CallbackBase
from ansible.release import __version__


class CallbackModule(CallbackBase):
    """A callback only so that Ansible loads it before it forks its workers."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "outlast_literals"

    def __init__(self) -> None:
        super().__init__()
        self.disabled = True
        if [int(part) for part in __version__.split(".")[:2]] >= [2, 19]:
            return
        holds_marked_text = template.AnsibleContext._is_unsafe

        def holds_marked_text_or_tag(context: Any, value: object) -> bool:
            if isinstance(value, dict) and any(map(is_marked_tag, value)):
                return True
            return bool(holds_marked_text(context, value))

        template.AnsibleContext._is_unsafe = holds_marked_text_or_tag


def is_marked_tag(key: object) -> bool:
    """Other keys are left alone, so that what works in a terminal works the same."""
    return getattr(key, "__UNSAFE__", False) is True and "{" in str(key)
