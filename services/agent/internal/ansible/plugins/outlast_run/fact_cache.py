"""Stands in for Ansible's fact cache. facts.go writes what it starts with, and reads the changes.

Facts are plain JSON, which every version of Ansible reads, and none takes for a template.
"""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any

from ansible.utils.display import Display

from outlast_run import settings
from outlast_run.encoding import encode

Facts = dict[str, object]

FOLDER = settings.PRIVATE / "facts"


class FactCache:
    """Reads a host's facts when they are first needed, and saves each change at once."""

    def __init__(self) -> None:
        self._file = os.open(FOLDER / "cached", os.O_RDONLY)
        # The length and the offset of each host's facts in that file.
        self._index: dict[str, list[int]] = json.loads((FOLDER / "index.json").read_bytes())
        self._facts: dict[str, Facts | None] = dict.fromkeys(self._index)

    def contains(self, host: str) -> bool:
        return host in self._facts

    def keys(self) -> list[str]:
        return list(self._facts)

    def get(self, host: str) -> Facts:
        facts = self._facts[host]
        if facts is None:
            facts = self._facts[host] = json.loads(self._original(host))
        return facts

    def set(self, host: str, facts: Facts) -> None:
        self._facts[host] = facts
        self._save(host, encode(facts))

    def delete(self, host: str) -> None:
        del self._facts[host]
        self._save(host, b"")

    def _original(self, host: str) -> bytes:
        return os.pread(self._file, *self._index[host]) if host in self._index else b""

    def _save(self, host: str, facts: bytes) -> None:
        name = encode(host)
        path = FOLDER / "changed" / hashlib.sha256(name).hexdigest()
        try:
            if facts == self._original(host):
                path.unlink(missing_ok=True)
                return
            # A run that is killed leaves the earlier facts or these, never half.
            draft = FOLDER / "draft"
            draft.write_bytes(name + b"\n" + facts)
            draft.replace(path)
        except OSError as error:
            Display().warning(f"The facts of {host} could not be saved to the cache: {error}")


def install(variables: Any) -> None:
    """Take the place of whichever cache plugin is configured."""
    if hasattr(variables._fact_cache, "_plugin"):  # Before 2.19, it lies behind a mapping.
        variables._fact_cache._plugin = FactCache()
    else:
        variables._fact_cache = FactCache()
