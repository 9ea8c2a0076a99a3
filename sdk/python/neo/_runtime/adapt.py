"""Changes to libraries that expect more of a machine, made as each is imported."""

import importlib
from collections.abc import Callable
from typing import Any

from neo._runtime import web


def _tempfile(module: Any) -> None:
    """Its variables are those of the build, so it has no `TMPDIR` to read."""
    module._get_default_tempdir = lambda *_: "/.neo-tmp"


ADAPTERS: dict[str, Callable[[Any], None]] = {
    "asyncio": lambda _: importlib.import_module("neo._runtime.loop").install(),
    "httpx": web.adapt_httpx,
    "requests": web.adapt_requests,
    "tempfile": _tempfile,
    "urllib.request": web.adapt_urllib,
    # It would look in the workspace before it tries the `tzdata` package.
    "zoneinfo": lambda module: module.reset_tzpath([]),
}
