"""Threads and executors, whose work is done in turn on the only thread."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


def start(thread: threading.Thread) -> None:
    """A daemon may never end, so it runs only if something waits for it."""
    vars(thread)["_waits_to_run"] = True
    if not thread.daemon:
        join(thread)


def join(thread: threading.Thread, timeout: float | None = None) -> None:
    if vars(thread).pop("_waits_to_run", False):
        try:
            thread.run()
        except SystemExit:
            pass
        except Exception:
            sys.excepthook(*sys.exc_info())


class InTurnExecutor(Executor):
    def __init__(
        self,
        max_workers: int | None = None,
        *_: object,
        initializer: Callable[..., object] | None = None,
        initargs: tuple[object, ...] = (),
        **__: object,
    ) -> None:
        if initializer:
            initializer(*initargs)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def executor_named(name: str) -> type:
    if name not in ("ThreadPoolExecutor", "ProcessPoolExecutor"):
        raise AttributeError(f"module 'concurrent.futures' has no attribute {name!r}")
    return InTurnExecutor
