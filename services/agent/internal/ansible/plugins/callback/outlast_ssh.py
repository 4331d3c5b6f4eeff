"""Keeps a job's SSH control sockets to itself, so that jobs never share a login.

No setting can ensure it: a ControlPath may come from ansible.cfg, a host's variables, any of
the ssh_*args or an ssh_config file. But ssh takes the first value that it is given.
"""

from __future__ import annotations

import hashlib
import os
import re
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import connection_loader

CONTROL_PATH = re.compile(rb"(?:-o\s*)?controlpath[\s=]+(.*)", re.IGNORECASE)


def with_private_socket(command: list[bytes], binary: str, host: str, folder: str) -> list[bytes]:
    """Give a command line of ssh, scp or sftp a control path in the folder."""
    # sshpass and its options may come first.
    start = command.index(os.fsencode(binary)) + 1
    matches = (CONTROL_PATH.fullmatch(argument) for argument in command[start:])
    asked = next((match[1].strip(b"\"'") for match in matches if match), b"")
    if asked.lower() == b"none":
        return command
    # Connections that had different sockets still do. %C stands for address, port and user.
    name = hashlib.sha256(asked + b"\0" + os.fsencode(host)).hexdigest()[:8]
    option = os.fsencode(f"ControlPath={folder}/{name}-%C")
    return [*command[:start], b"-o", option, *command[start:]]


class CallbackModule(CallbackBase):
    """A callback only so that Ansible loads it before it forks its workers."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "outlast_ssh"

    def __init__(self) -> None:
        super().__init__()
        self.disabled = True
        folder = os.environ["ANSIBLE_SSH_CONTROL_PATH_DIR"]
        connection = connection_loader.get("ssh", class_only=True)
        build = connection._build_command

        def build_privately(ssh: Any, binary: str, *args: object, **kwargs: object) -> list[bytes]:
            command = build(ssh, binary, *args, **kwargs)
            return with_private_socket(command, binary, str(ssh.host), folder)

        connection._build_command = build_privately
