"""Changes to libraries that expect more of a machine, made as each is imported."""

import importlib
from collections.abc import Callable
from typing import Any

from neo._runtime import web


def _tempfile(module: Any) -> None:
    def refuse(*_: object) -> None:
        raise FileNotFoundError("a neuro has no temporary folder; pass `dir=` with one that it may write to")

    module._get_default_tempdir = refuse


ADAPTERS: dict[str, Callable[[Any], None]] = {
    "asyncio": lambda _: importlib.import_module("neo._runtime.loop").install(),
    "httpx": web.adapt_httpx,
    "requests": web.adapt_requests,
    "tempfile": _tempfile,
    "urllib.request": web.adapt_urllib,
    # It would look in the workspace before it tries the `tzdata` package.
    "zoneinfo": lambda module: module.reset_tzpath([]),
}
