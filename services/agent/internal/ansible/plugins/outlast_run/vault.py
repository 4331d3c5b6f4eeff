"""Lets an inventory update do without the vault passwords that it has no use for."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.cli import CLI
from ansible.errors import AnsibleError
from ansible.parsing.vault import get_file_vault_secret, is_encrypted_file
from ansible.utils.display import Display


def load_passwords(loader: Any) -> None:
    """Load the configured passwords that can be had.

    Ansible stops at one that cannot, so the agent started it with a stand-in for them all.
    """
    identities = list(constants.config.get_config_value("DEFAULT_VAULT_IDENTITY_LIST") or [])
    if file := constants.config.get_config_value("DEFAULT_VAULT_PASSWORD_FILE"):
        identities.append(f"{constants.DEFAULT_VAULT_IDENTITY}@{file}")
    secrets = loader._vault.secrets
    secrets.clear()
    for identity in identities:
        name, source = CLI.split_vault_id(identity)
        try:
            secret = get_file_vault_secret(filename=source, vault_id=name, loader=loader)
            secret.load()
        except AnsibleError as error:
            Display().warning(f"Going on without a vault password: {error}")
        else:
            secrets.append((name or constants.DEFAULT_VAULT_IDENTITY, secret))


def skip_locked_files(loader: Any) -> None:
    """With no password, read an encrypted file as an empty one."""
    load = loader.load_from_file

    def load_unless_locked(path: str, *args: object, **kwargs: object) -> Any:
        if not loader._vault.secrets and locked(path):
            name = Path(*Path(os.fsdecode(path)).parts[-3:])
            Display().warning(f"The construction cannot use the encrypted variables in {name}")
            return None
        return load(path, *args, **kwargs)

    loader.load_from_file = load_unless_locked


def locked(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return bool(is_encrypted_file(file, count=len("$ANSIBLE_VAULT")))


def encrypt_like(sources: list[str], text: bytes, loader: Any) -> bytes:
    """Encrypt text that was made from an encrypted source, with that source's password."""
    for source in filter(locked, sources):
        _, name, secret = loader._vault.decrypt_and_get_vault_id(Path(source).read_bytes())
        return bytes(loader._vault.encrypt(text, secret, vault_id=name))
    return text
