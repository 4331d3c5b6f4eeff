"""Follows which hosts the playbook has yet to finish with.

Ansible's recap cannot tell: it shows no failure for a host whose batch was aborted or never began,
and a run that is stopped has no recap. So each change is reported as it happens.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ansible import constants
from ansible.executor.play_iterator import IteratingStates, PlayIterator
from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.executor.task_queue_manager import AnsibleEndPlay, TaskQueueManager
from ansible.plugins.strategy import StrategyBase
from ansible.template import Templar

from outlast_run import wire

COUNTS = ("ok", "changed", "failures", "dark", "skipped", "rescued", "ignored")
JINJA = re.compile(r"\{[{%]")
# What earlier plays may change, or what it would do something to evaluate.
UNFORESEEABLE = re.compile(r"\b(hostvars|lookup|query|q)\b")


class Forecast:
    """Tells which hosts some plays will be aimed at, without a trace in the run."""

    def __init__(self, manager: Any) -> None:
        self._inventory = manager._inventory
        self._variables = manager._variable_manager
        self._loader = manager._loader

    def stamp(self) -> tuple[object, int, int]:
        """Give a value that changes with refresh_inventory, add_host and group_by."""
        inventory = self._inventory
        added, grouped = inventory._cached_dynamic_hosts, inventory._cached_dynamic_grouping
        return inventory._inventory, len(added), len(grouped)

    def hosts(self, plays: list[Any]) -> set[str]:
        """A play whose hosts cannot be known yet counts for every host within the limit."""
        if not plays:
            return set()
        data = self._inventory._inventory
        before = constants.HOST_PATTERN_MISMATCH, data.localhost
        constants.HOST_PATTERN_MISMATCH = "ignore"
        names: set[str] = set()
        try:
            for play in plays:
                try:
                    found = self._inventory.get_hosts(self._pattern(play), ignore_restrictions=True)
                except Exception:  # Ansible reports it, if it still holds when the play is reached.
                    found = self._inventory.get_hosts("all", ignore_restrictions=True)
                names.update(host.name for host in found)
        finally:
            constants.HOST_PATTERN_MISMATCH, data.localhost = before
            self._inventory.clear_caches()
        return names

    def _pattern(self, play: Any) -> object:
        text = str(play.hosts)
        if not JINJA.search(text):
            return play.hosts
        if UNFORESEEABLE.search(text):
            return "all"
        variables = dict(self._variables.get_vars())
        # Ansible would remember vars_files as they are now, so they are not read ahead.
        if not play.vars_files and not play.vars_prompt:
            variables = {**play.vars, **variables}
        elif "default" in text:
            return "all"
        return Templar(loader=self._loader, variables=variables).template(play.hosts)


class Progress:
    """A host is unfinished while it is in any of _waiting, _later and _broken."""

    def __init__(self) -> None:
        self._waiting: set[str] = set()  # not yet through the present play
        self._later: set[str] = set()  # expected in a later one
        self._broken: set[str] = set()  # failed or cut short in one
        self._aimed_at: set[str] = set()  # by a play that began
        self._reported: dict[str, str] = {}
        self._batch: set[str] = set()
        self._busy: dict[str, bool] = {}

    def follow(self, manager: Any, playbook: Any) -> None:
        """Begin, before the first play."""
        self._manager = manager
        self._forecast = Forecast(manager)
        self._plays_left: list[Any] = playbook.get_plays()
        self._report(self._look_ahead())
        self._watch_plays()
        self._watch_hosts()

    def recap(self, stats: Any) -> None:
        """Report the counts of Ansible's recap."""
        wire.report(
            recap=[
                {"host_name": host, **{name: getattr(stats, name).get(host, 0) for name in COUNTS}}
                for host in stats.processed
            ]
        )

    def _watch_plays(self) -> None:
        split, run = PlaybookExecutor._get_serialized_batches, TaskQueueManager.run

        def begin_play(executor: Any, play: Any) -> Any:
            batches = split(executor, play)
            del self._plays_left[0]
            self._broken |= self._waiting
            self._waiting = {host.name for batch in batches for host in batch}
            self._aimed_at |= self._waiting
            self._report(self._waiting | self._look_ahead())
            return batches

        def run_batch(manager: Any, play: Any) -> Any:
            self._batch = {host.name for host in manager._inventory.get_hosts(play.hosts)}
            try:
                return run(manager, play)
            except AnsibleEndPlay:
                # The author ended it for the batches to come, too.
                self._settle(self._waiting - self._batch, failed=False)
                raise
            finally:
                self._settle(self._batch, failed=True)

        PlaybookExecutor._get_serialized_batches = begin_play
        TaskQueueManager.run = run_batch

    def _watch_hosts(self) -> None:
        start = StrategyBase.__init__
        next_task = PlayIterator.get_next_task_for_host
        set_state = PlayIterator.set_run_state_for_host

        def start_strategy(strategy: Any, *args: object, **kwargs: object) -> None:
            start(strategy, *args, **kwargs)
            self._busy = strategy._blocked_hosts

        def get_next_task(iterator: Any, host: Any, peek: bool = False) -> tuple[Any, Any]:
            state, task = next_task(iterator, host, peek)
            # The free strategy looks ahead while a host is still at its last task.
            if task is None and host.name in self._waiting and not self._busy.get(host.name):
                self._settle([host.name], failed=iterator._check_failed_state(state))
            return state, task

        def set_run_state(iterator: Any, name: str, run_state: object) -> None:
            # This is `meta: end_*`. Afterwards, older versions take a host in a rescue for failed.
            if run_state == IteratingStates.COMPLETE and not self._busy.get(name):
                state = iterator._host_states.get(name)
                self._settle([name], failed=iterator._check_failed_state(state))
            set_state(iterator, name, run_state)

        StrategyBase.__init__ = start_strategy
        PlayIterator.get_next_task_for_host = get_next_task
        PlayIterator.set_run_state_for_host = set_run_state

    def _settle(self, names: Iterable[str], *, failed: bool) -> None:
        """End the present play for those of the hosts that are still in it."""
        stats = self._manager._stats
        changed = self._waiting.intersection(names)
        self._waiting -= changed
        self._broken.update(
            name for name in changed if failed or stats.failures.get(name) or stats.dark.get(name)
        )
        if self._stamp != self._forecast.stamp():
            changed |= self._look_ahead()
        self._report(changed)

    def _look_ahead(self) -> set[str]:
        """Renew _later, and give the hosts that entered or left it."""
        self._stamp = self._forecast.stamp()
        before, self._later = self._later, self._forecast.hosts(self._plays_left)
        return before ^ self._later

    def _report(self, names: Iterable[str]) -> None:
        news: dict[str, list[str]] = {}
        for name in names:
            if name in self._waiting or name in self._later or name in self._broken:
                standing = "unfinished"
            else:
                standing = "finished" if name in self._aimed_at else "spared"
            if self._reported.get(name) != standing:
                self._reported[name] = standing
                news.setdefault(standing, []).append(name)
        if news:
            wire.report(**news)
