"""What the agent asks of this run. environment.go and prepare.go write it.

Importing this takes the run's own settings out of the environment, which Ansible has read by then.
Nothing that a task or a script starts, such as another ansible-playbook, is to inherit them.
"""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Order:
    """The parts of a work order that no option of Ansible's can carry."""

    limit: str = ""
    only_hosts: list[str] = field(default_factory=list)
    slice_number: int = 0
    slice_count: int = 0
    sliced_hosts: list[str] = field(default_factory=list)
    list_hosts: bool = False
    use_fact_cache: bool = False
    module_name: str = ""
    module_args: str = ""
    update: bool = False
    sources: list[str] = field(default_factory=list)
    export: bool = False
    construct: bool = False
    # Set during the run, if its share of the hosts turns out to be empty.
    why_idle: str = ""


_run = json.loads(os.environ.pop("OUTLAST_ANSIBLE_RUN"))
for _name, _value in _run["restore"].items():
    if _value is None:
        os.environ.pop(_name, None)
    else:
        os.environ[_name] = _value

# False in an Ansible that an inventory script started before the environment was put back.
APPLY: bool = _run["argument"] in sys.argv
TOKEN: str = _run["token"]
PRIVATE = Path(_run["private"])
ORDER = Order(**json.loads((PRIVATE / "order.json").read_bytes()))
