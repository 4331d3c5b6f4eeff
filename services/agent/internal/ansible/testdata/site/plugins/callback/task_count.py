from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "task_count"
    CALLBACK_NEEDS_ENABLED = True
    count = 0

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self.count += 1
        print(f"this is task {self.count}")
