"""Keeps in step with the redaction that Ansible has from 2.22 on.

It hides what it takes for secrets, such as each value of a vault file, in its output and in the
results that callbacks get: even within words, and even in keys.
"""

from __future__ import annotations

import json
from collections.abc import Mapping

from outlast_run import settings

try:
    from ansible.module_utils import secrets
except ImportError:
    secrets = None


def register_secrets() -> None:
    """With a part of it redacted, a secret would get past the supervisor's masking."""
    listed = settings.PRIVATE / "secrets.json"
    if listed.exists():
        if secrets:
            secrets.register_secrets(json.loads(listed.read_bytes()))
        listed.unlink()  # It has those of the environment, which are in no other file.


def redact(text: str) -> str:
    """Give text as Ansible would print it."""
    return secrets.mask_secrets(text) if secrets else text


def redacted(value: object) -> object:
    """Redact all the text and numbers in a value."""
    if not secrets:
        return value
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, Mapping):
        return {redacted(key): redacted(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [redacted(item) for item in value]
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        return value if (text := redact(str(value))) == str(value) else text
    return value


def key_in(values: Mapping[str, object], key: str) -> str:
    """Give the name that a key has in a result."""
    return key if key in values else redact(key)


def field(values: Mapping[str, object], key: str) -> object:
    """Give a result's value for a key, or None."""
    return values.get(key_in(values, key))
