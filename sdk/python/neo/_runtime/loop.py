"""An event loop for asyncio, whose own needs sockets and threads."""

import asyncio
import time
from collections.abc import Callable
from typing import Any


class _Sleeper:
    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("it awaits something that nothing will ever finish")
        if timeout > 0:
            time.sleep(timeout)
        return []


class Loop(asyncio.BaseEventLoop):
    _selector = _Sleeper()

    def _process_events(self, events: object) -> None:
        """Only timers can wake this loop."""

    def _write_to_self(self) -> None:
        """No other thread exists to wake it."""

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        """At once, on the only thread."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def install() -> None:
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = Loop
