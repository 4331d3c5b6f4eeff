"""Writes records to standard output, in the form that record.go describes."""

from __future__ import annotations

import os
import sys

from outlast_run import settings
from outlast_run.encoding import encode

DATA, BEGIN, END, ARTIFACTS, OUTCOME, REPORT = b"D", b"B", b"E", b"A", b"O", b"R"

MAX_RECORD = 4096
MARKER = b"\x1e" + settings.TOKEN.encode()
ROOM = MAX_RECORD - len(MARKER) - 3


def write(kind: bytes, payload: bytes = b"") -> None:
    """Write the payload, in as many records as it takes, after all text printed so far."""
    sys.stdout.flush()
    sys.stderr.flush()
    for start in range(0, len(payload) or 1, ROOM):
        piece = payload[start : start + ROOM]
        os.write(1, MARKER + kind + len(piece).to_bytes(2, "big") + piece)


def report(**fields: object) -> None:
    """Say something about the run's hosts. report.go has the fields."""
    write(REPORT, encode(fields) + b"\n")
