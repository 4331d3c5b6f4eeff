"""Writes Ansible's values as YAML that every version reads back with the same types and marks."""

from __future__ import annotations

from collections.abc import Mapping, Set
from datetime import date, datetime
from typing import Any, NamedTuple

import yaml  # type: ignore[import-untyped, unused-ignore]
from ansible import template
from ansible.module_utils.common.yaml import SafeDumper
from ansible.parsing import vault

RESOLVER = yaml.resolver.Resolver()


class Marked(NamedTuple):
    """Text under the tag !unsafe or !vault."""

    tag: str
    text: str


class Dumper(SafeDumper):
    """Ansible's own drops !unsafe."""

    def represent_marked(self, value: Marked) -> Any:
        return self.represent_scalar(value.tag, value.text, style='"')


Dumper.add_representer(Marked, Dumper.represent_marked)


def dump(document: object) -> bytes:
    """Give YAML for what `plain` returns, or for lists and mappings of that."""
    text: bytes = yaml.dump(
        document, Dumper=Dumper, sort_keys=False, allow_unicode=True, encoding="utf-8"
    )
    return text


def bare(text: str) -> str:
    """Give text as a mere str, which str() does not for all of Ansible's classes."""
    return str.__str__(text)


def plain(value: object, *, literal: bool = False) -> object:
    """Give a value in Python's own types. With `literal`, none of its text is a template."""
    if ciphertext := encrypted(value):
        return Marked("!vault", ciphertext)
    if isinstance(value, str):
        text = bare(value)
        # From 2.19 on, `!unsafe "1"` is a number. Such text holds no template anyway.
        stays_text = RESOLVER.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str")
        # Literal text is marked only where it must be: `debug var=NAME` refuses a marked name.
        marked = "{" in text or text.startswith("#jinja2:") if literal else unsafe(value)
        return Marked("!unsafe", text) if stays_text and marked else text
    if isinstance(value, Mapping):
        return {key(name, literal): plain(item, literal=literal) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, literal=literal) for item in value]
    if isinstance(value, Set):
        return {plain(item, literal=literal) for item in value}
    return scalar(value)


def key(name: object, literal: bool) -> object:
    """Mark only a key that could be taken for a template."""
    return bare(name) if isinstance(name, str) and "{" not in name else plain(name, literal=literal)


def scalar(value: object) -> object:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, datetime):
        return datetime.fromisoformat(value.isoformat())
    if isinstance(value, date):
        return date.fromisoformat(value.isoformat())
    if isinstance(value, bytes):
        return bytes(memoryview(value))
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    return plain(str(value), literal=True)


def unsafe(text: str) -> bool:
    if hasattr(template, "is_trusted_as_template"):  # 2.19 and later
        return not template.is_trusted_as_template(text)
    return hasattr(text, "__UNSAFE__")


def encrypted(value: object) -> str:
    """Give the ciphertext of a vaulted value, and "" for any other."""
    if hasattr(vault, "VaultHelper"):  # 2.19 and later
        return bare(vault.VaultHelper.get_ciphertext(value, with_tags=False) or "")
    return bytes(getattr(value, "_ciphertext", b"")).decode()
