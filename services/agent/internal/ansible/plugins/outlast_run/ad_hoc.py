"""Writes the playbook of an ad hoc command, whose arguments are never evaluated as Jinja."""

from __future__ import annotations

import json
from contextlib import suppress

from ansible import constants
from ansible.errors import AnsibleError
from ansible.parsing.splitter import parse_kv

from outlast_run import marked_yaml, settings

# Braces, and two characters that Unicode never assigns.
HIDE, SHOW = str.maketrans("{}", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "{}")


def arguments(module: str, text: str) -> dict[str, object]:
    """Read them as `ansible -a` does: a JSON object, KEY=VALUE pairs, or a command."""
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return dict(json.loads(text))
    is_command = module in constants.MODULE_REQUIRE_ARGS
    if is_command and not text.strip():
        raise AnsibleError(f"the {module} module needs arguments: give the command to run")
    with suppress(AnsibleError):
        return dict(parse_kv(text, check_raw=is_command))
    # Ansible refuses what looks like a Jinja tag that is never closed, such as ${#name}.
    try:
        pairs = parse_kv(text.translate(HIDE), check_raw=is_command)
    except AnsibleError:
        raise AnsibleError("the module's arguments have a quote that is never closed") from None
    return {name.translate(SHOW): value.translate(SHOW) for name, value in pairs.items()}


def write_playbook() -> None:
    """Fill the empty file that the command line names."""
    module = settings.ORDER.module_name
    args = marked_yaml.plain(arguments(module, settings.ORDER.module_args), literal=True)
    play = {"name": "Ad hoc command", "hosts": "all", "gather_facts": False}
    path = settings.PRIVATE / "ad_hoc" / "command.yml"
    path.write_bytes(marked_yaml.dump([{**play, "tasks": [{"action": module, "args": args}]}]))
