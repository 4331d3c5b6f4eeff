"""Runs ansible-playbook, with redaction as the porting guide of 2.22 tells it if it has none."""

from __future__ import annotations

import re
import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ansible import module_utils
from ansible.cli.playbook import main
from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

# The values in vault.yml.
known = ["user", "change", "3", "vaulted-words"]


def mask(value: Any) -> Any:
    if isinstance(value, str):
        longest_first = sorted(known, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)), "$REDACTED$", value)
    if isinstance(value, dict):
        return {mask(key): mask(item) for key, item in value.items()}
    return list(map(mask, value)) if isinstance(value, list) else value


def add_redaction() -> None:
    secrets = module_utils.secrets = ModuleType("secrets")
    vars(secrets).update(mask_secrets=mask, register_secrets=known.extend)
    sys.modules["ansible.module_utils.secrets"] = secrets
    display = Display.display

    def display_masked(self: Any, msg: str, *args: object, **kwargs: object) -> None:
        display(self, mask(msg), *args, **kwargs)

    def mask_results(callback: Any) -> None:
        on_ok = callback.v2_runner_on_ok

        def on_ok_masked(self: Any, result: Any) -> None:
            masked = mask(result._result)
            result._result.clear()
            result._result.update(masked)
            on_ok(self, result)

        callback.v2_runner_on_ok = on_ok_masked

    Display.display, CallbackBase.__init_subclass__ = display_masked, classmethod(mask_results)


if not find_spec("ansible.module_utils.secrets"):
    add_redaction()
main()
