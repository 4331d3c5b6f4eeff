"""Reports a run as events with AWX's names and fields, and stops it at a prompt.

It prints no text: that stays the job of the project's own callbacks. It writes records before
and after their text, in the form that record.go describes.
"""

from __future__ import annotations

import sys
import threading
import uuid
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from ansible import constants
from ansible.errors import AnsibleError
from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins.callback import CallbackBase

sys.path.append(str(Path(__file__).parents[1]))
from outlast_run import no_log, settings, wire
from outlast_run.encoding import encode, one_line
from outlast_run.progress import Progress
from outlast_run.redaction import field, key_in, redact, redacted, register_secrets
from outlast_run.setbacks import Setback, explain_hosts, remedy_for

Fields = dict[str, object]

PAUSE = ("pause", "ansible.builtin.pause", "ansible.legacy.pause")
SET_STATS = ("set_stats", "ansible.builtin.set_stats", "ansible.legacy.set_stats")
TALLIES = ("changed", "dark", "failures", "ignored", "ok", "processed", "rescued", "skipped")
# The fields that may hold a playbook's values, and that Ansible has not redacted as it has `res`.
QUOTING = (
    *("play", "play_pattern", "pattern", "name", "task", "task_args", "handler"),
    *("included_file", "prompt", "default", "artifact_data"),
)
# An outcome is one record, so its texts are cut to fit even if each character takes four bytes.
MAX_OUTCOME = 480


class Started(NamedTuple):
    """The task that a host is at. Under the free strategy each host has its own."""

    task: str
    parent: str
    time: datetime
    # As it started. The task in a result has had its templates evaluated, loop items and all.
    name: str
    arguments: str


def job_id(result: Any) -> object:
    return field(result._result, "ansible_job_id")


class CallbackModule(CallbackBase):
    """Ansible loads this from the callback path, with no need to enable it."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "outlast_events"

    def __init__(self) -> None:
        super().__init__()
        if not settings.APPLY:
            self.disabled = True
            return

        register_secrets()
        self._progress = Progress()
        self._in_event = False
        self._playbook: Fields = {}
        self._play: Fields = {}
        self._playbook_event = self._play_event = self._task_event = ""
        self._task_events: dict[str, str] = {}
        self._started: dict[str, Started] = {}
        self._failed: dict[str, Setback] = {}
        self._unreachable: dict[str, Setback] = {}
        self._plays = 0
        self._unmatched: list[str] = []
        self._prompt = ""
        self._hides_stats = False
        # As on a terminal: text shows at once, and keeps its order with warnings.
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        self._surround_callbacks()

    def _surround_callbacks(self) -> None:
        """Act before and after all other callbacks, for which Ansible has no interface."""
        send = TaskQueueManager.send_callback
        # Results of loop items arrive on a second thread.
        lock = threading.Lock()

        def dispatch(manager: Any, method: str, *args: object, **kwargs: object) -> None:
            with lock:
                if method == "v2_playbook_on_start":
                    self._go_first(manager)
                    self._progress.follow(manager, args[0])
                    if settings.ORDER.use_fact_cache:
                        from outlast_run import fact_cache

                        fact_cache.install(manager._variable_manager)
                try:
                    send(manager, method, *args, **kwargs)
                finally:
                    if self._in_event:
                        self._in_event = False
                        wire.write(wire.END)

        def send_callback(manager: Any, method: str, *args: object, **kwargs: object) -> None:
            dispatch(manager, method, *args, **kwargs)
            if not self._prompt:
                return
            # Merely failing the task would let ignore_errors or a rescue walk on past the prompt.
            manager.terminate()
            if threading.current_thread() is threading.main_thread():
                if method != "v2_playbook_on_stats":
                    dispatch(manager, "v2_playbook_on_stats", manager._stats)
                raise AnsibleError(self._prompt)

        TaskQueueManager.send_callback = send_callback

    def _go_first(self, manager: Any) -> None:
        others = [plugin for plugin in manager._callback_plugins if plugin is not self]
        if hasattr(manager, "_stdout_callback"):
            # Older versions keep the stdout callback apart, and call it before the list.
            manager._callback_plugins = [manager._stdout_callback, *others]
            manager._stdout_callback = self
        else:
            manager._callback_plugins = [self, *others]

    def _emit(
        self, event: str, parent: str, fields: Fields, *, failed: bool = False, own: str = ""
    ) -> None:
        """Begin an event. It ends when the other callbacks have had their turn."""
        own = own or str(uuid.uuid4())
        result, tally = fields.get("res"), fields.get("changed")
        changed = field(result, "changed") if isinstance(result, Mapping) else tally
        header = {
            "event": event,
            "uuid": own,
            "parent_uuid": parent,
            "failed": failed,
            "changed": bool(changed),
        }
        data = {**self._playbook, **self._play, **fields, "uuid": own}
        data.update({name: redacted(data[name]) for name in QUOTING if name in data})
        wire.write(wire.DATA, encode(data))
        wire.write(wire.BEGIN, encode(header))
        self._in_event = True

    # The playbook and its plays.

    def v2_playbook_on_start(self, playbook: Any) -> None:
        own = self._playbook_event = str(uuid.uuid4())
        self._playbook = {"playbook": playbook._file_name, "playbook_uuid": own}
        self._emit("playbook_on_start", "", {}, own=own)

    def v2_playbook_on_vars_prompt(
        self,
        varname: str,
        private: bool = True,
        prompt: str | None = None,
        encrypt: str | None = None,
        confirm: bool = False,
        salt_size: int | None = None,
        salt: str | None = None,
        default: object = None,
        unsafe: bool | None = None,
    ) -> None:
        # A default is the author's own answer: Ansible takes it, as if Enter had been pressed.
        if default is None:
            name = one_line(varname, 80)
            self._prompt = (
                f'the playbook prompts for the variable "{name}", and a job has no terminal: '
                f"give it at launch (-e {name}=VALUE) or in the template's extra_vars, "
                "or give the prompt a default"
            )
        self._play = {}
        fields: Fields = {
            "varname": varname,
            "private": private,
            "prompt": prompt,
            "encrypt": encrypt,
            "confirm": confirm,
            "salt_size": salt_size,
            "salt": salt,
            "default": None if private else default,
            "unsafe": unsafe,
        }
        self._emit("playbook_on_vars_prompt", self._playbook_event, fields)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        # Each batch of a serial play starts it again, and is a play of its own here.
        own = self._play_event = self._task_event = str(uuid.uuid4())
        self._task_events.clear()
        self._started.clear()
        self._plays += 1
        hosts = play.hosts if isinstance(play.hosts, list) else [play.hosts]
        pattern = ",".join(map(str, hosts))
        name = play.get_name().strip() or pattern
        self._play = {"play": name, "play_uuid": own, "play_pattern": pattern}
        fields: Fields = {"name": name, "pattern": pattern}
        self._emit("playbook_on_play_start", self._playbook_event, fields, own=own)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._unmatched.append(str(self._play.get("play_pattern")))
        self._emit("playbook_on_no_hosts_matched", self._play_event, {})

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        self._emit("playbook_on_no_hosts_remaining", self._play_event, {})

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._play = {}
        self._progress.recap(stats)
        artifacts = stats.custom.get("_run", {})
        if artifacts:
            wire.write(wire.ARTIFACTS, encode(artifacts))
        explanation = one_line(self._explain(stats), MAX_OUTCOME)
        wire.write(wire.OUTCOME, encode({"failure": self._prompt, "explanation": explanation}))

        fields: Fields = {
            name: {host: count for host, count in getattr(stats, name).items() if count}
            for name in TALLIES
        }
        hidden = self._hides_stats or no_log.is_marked(artifacts)
        fields["artifact_data"] = no_log.CENSORED if hidden else artifacts
        failed = bool(fields["failures"] or fields["dark"])
        self._emit("playbook_on_stats", self._playbook_event, fields, failed=failed)

    def _explain(self, stats: Any) -> str:
        if self._unmatched and len(self._unmatched) == self._plays:
            patterns = one_line(redact(", ".join(dict.fromkeys(self._unmatched))), 200)
            return settings.ORDER.why_idle or (
                f'no host matched "{patterns}", so nothing ran: '
                "check the plays' hosts against the inventory and the limit"
            )
        parts = (
            explain_hosts("failed", stats.failures, self._failed),
            explain_hosts("could not be reached", stats.dark, self._unreachable),
        )
        return "; ".join(part for part in parts if part)

    # Tasks.

    def _task_fields(self, task: Any, parent: str) -> Fields:
        arguments = ""
        if constants.DISPLAY_ARGS_TO_STDOUT and not task.no_log:
            arguments = ", ".join(f"{name}={value}" for name, value in task.args.items())
        fields: Fields = {
            "task": task.name or task.action,
            "task_uuid": parent,
            "task_action": task.action,
            "resolved_action": task.resolved_action or task.action,
            "task_args": arguments,
            "task_path": task.get_path(),
        }
        if task._role:
            fields["role"] = task._role._role_name
        return fields

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        own = self._task_event = self._task_events[task._uuid] = str(uuid.uuid4())
        fields = self._task_fields(task, own)
        fields.update(name=task.get_name(), is_conditional=is_conditional)
        self._emit("playbook_on_task_start", self._play_event, fields, own=own)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task, is_conditional=True)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        task = included_file._task
        parent = self._task_events.get(task._uuid, self._task_event)
        fields = {**self._task_fields(task, parent), "included_file": included_file._filename}
        self._emit("playbook_on_include", parent, fields)

    def v2_playbook_on_notify(self, handler: Any, host: Any) -> None:
        started = self._started.get(host.get_name())
        fields: Fields = {"host": host.get_name(), "handler": handler.get_name()}
        self._emit("playbook_on_notify", started.parent if started else self._task_event, fields)

    # What a host makes of a task.

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        parent = self._task_events.get(task._uuid, self._task_event)
        fields = {**self._task_fields(task, parent), "host": host.get_name()}
        name, arguments = str(fields["task"]), str(fields["task_args"])
        now = datetime.now(timezone.utc)
        self._started[host.get_name()] = Started(task._uuid, parent, now, name, arguments)
        self._emit("runner_on_start", parent, fields)

    def _start_of(self, result: Any) -> Started:
        task, started = result._task, self._started.get(result._host.get_name())
        if started and started.task == task._uuid:
            return started
        parent = self._task_events.get(task._uuid, self._task_event)
        return Started(task._uuid, parent, datetime.now(timezone.utc), task.action, "")

    def _emit_result(
        self, event: str, result: Any, *, failed: bool = False, **extra: object
    ) -> None:
        task, started = result._task, self._start_of(result)
        end = datetime.now(timezone.utc)
        fields = {
            **self._task_fields(task, started.parent),
            # Once evaluated, they could hold a parameter that the module itself does not log.
            "task_args": started.arguments,
            "host": result._host.get_name(),
            "remote_addr": result._host.address,
            "res": no_log.shown(result),
            "start": started.time,
            "end": end,
            "duration": (end - started.time).total_seconds(),
            "event_loop": task.loop_with or ("loop" if task.loop else None),
            **extra,
        }
        if no_log.hides(result):
            fields.update(task=started.name, task_args="")
            self._hides_stats = self._hides_stats or task.action in SET_STATS
        self._emit(event, started.parent, fields, failed=failed)

    def _emit_failure(self, event: str, result: Any, ignore_errors: object) -> None:
        ignored = bool(ignore_errors)
        self._emit_result(event, result, failed=not ignored, ignore_errors=ignored)

    def _notice_pause(self, result: Any, *, item: bool = False) -> None:
        """Look for a pause that was to wait for a person. With no terminal, it has not waited."""
        task, values = result._task, result._result
        # Only an item's result tells what a loop's arguments came to.
        if task.action not in PAUSE or (not item and (task.loop or task.loop_with)):
            return
        arguments = result._task_fields["args"]
        timed = arguments.get("seconds") is not None or arguments.get("minutes") is not None
        if not timed and any(key_in(values, key) in values for key in ("user_input", "censored")):
            self._prompt = (
                f'the task "{self._task_name(result, 120)}" waits for an answer, and a job has '
                "no terminal: give the pause `seconds` or `minutes`, or skip it in jobs with "
                "`when: awx_job_id is not defined`"
            )

    def _task_name(self, result: Any, limit: int) -> str:
        name = self._start_of(result).name if no_log.hides(result) else result._task.get_name()
        return one_line(redact(name), limit)

    def _setback(self, result: Any) -> Setback:
        reason = field(no_log.shown(result), "msg") or ""
        return Setback(self._task_name(result, 80), one_line(reason, 160), remedy_for(str(reason)))

    def v2_runner_on_ok(self, result: Any) -> None:
        self._notice_pause(result)
        self._emit_result("runner_on_ok", result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._notice_pause(result)
        if not ignore_errors:
            self._failed[result._host.get_name()] = self._setback(result)
        self._emit_failure("runner_on_failed", result, ignore_errors)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._emit_result("runner_on_skipped", result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._unreachable[result._host.get_name()] = self._setback(result)
        self._emit_result("runner_on_unreachable", result, failed=True)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._notice_pause(result, item=True)
        self._emit_result("runner_item_on_ok", result)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self._notice_pause(result, item=True)
        ignored = result._task_fields.get("ignore_errors")
        self._emit_failure("runner_item_on_failed", result, ignored)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self._emit_result("runner_item_on_skipped", result)

    def v2_runner_retry(self, result: Any) -> None:
        self._notice_pause(result, item=True)
        self._emit_result("runner_retry", result)

    def v2_runner_on_async_poll(self, result: Any) -> None:
        self._emit_result("runner_on_async_poll", result, jid=job_id(result))

    def v2_runner_on_async_ok(self, result: Any) -> None:
        self._emit_result("runner_on_async_ok", result, jid=job_id(result))

    def v2_runner_on_async_failed(self, result: Any) -> None:
        ignored = result._task_fields.get("ignore_errors")
        self._emit_failure("runner_on_async_failed", result, ignored)

    def v2_on_file_diff(self, result: Any) -> None:
        self._emit_result("runner_on_file_diff", result, diff=field(no_log.shown(result), "diff"))
