"""What componentize-py imports. Its top level runs while a neuro is built, and calls start from a snapshot."""

import gc
import importlib
import inspect
import json
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from neo import _host
from neo._runtime import own_files, shelf
from neo._runtime.adapt import ADAPTERS
from neo._runtime.answer import answer
from neo._runtime.decorated import MAIN, Decorated
from neo._runtime.imports import import_all
from neo._runtime.original import CODE, Original
from neo._runtime.report import APP, LIBRARY, PACKAGES, STAGE, BuildError, describe

INTERFACES = "assets commands conversation model neo_skill_types outgoing_handler store streams wasi_http_types"
# Python imports these by itself, when they are first needed.
OFTEN_NEEDED = ["_strptime", "_colorize", "unicodedata"]
OFTEN_NEEDED += [f"encodings.{name}" for name in ("ascii", "cp1252", "idna", "latin_1", "utf_8_sig", "utf_16")]

unseeded: list[random.Random] = []


def note_unseeded_generators() -> None:
    """Each call seeds them afresh, or every call would draw the same numbers."""
    construct = random.Random.__init__

    def noting(generator: random.Random, x: Any = None) -> None:
        construct(generator, x)
        if x is None and not _host.in_a_call:
            unseeded.append(generator)

    type.__setattr__(random.Random, "__init__", noting)


def prepare(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    os.environ.clear()
    os.environ.update(settings["environment"])
    is_original = settings["original"]
    # An original's folder was not on the path, so nothing in it hid the standard library.
    for folder in (PACKAGES, LIBRARY, APP) if is_original else (APP, PACKAGES, LIBRARY):
        shelf.stock(folder)
    sys.path.append(PACKAGES)
    own_files.stock(APP)
    own_files.stock(PACKAGES)
    shelf.after_import.update(ADAPTERS)
    shelf.stock(f"{STAGE}neo", "neo.")
    shelf.install()
    note_unseeded_generators()
    for name in OFTEN_NEEDED + [f"wit_world.imports.{name}" for name in INTERFACES.split()]:
        importlib.import_module(name)

    trees = import_all(CODE if is_original else MAIN)
    entry = Original(trees) if is_original else Decorated(settings["inputs"])
    if isinstance(entry, Original) or inspect.iscoroutinefunction(entry.function):
        importlib.import_module("asyncio")
    return entry


def build() -> Callable[[dict[str, Any]], Any]:
    """Leaves `report.json` for `neo skill build`, since componentize-py's own errors are hard to read."""
    with open(f"{STAGE}settings.json") as file:
        settings = json.load(file)
    report: dict[str, Any] = {}
    try:
        entry = prepare(settings)
        report["implied"] = getattr(entry, "implied", None)
        return entry
    except BaseException as error:
        report["error"] = str(error) if isinstance(error, BuildError) else describe(error)[0]
        raise
    finally:
        with open(f"{STAGE}report.json", "w") as file:
            json.dump(report, file)


ENTRY = build()
gc.collect()
# A collection during a call would otherwise write to, and so copy, every page of the snapshot.
gc.freeze()


class WitWorld:
    def run(self, params: str) -> str:
        _host.in_a_call = True
        shelf.shut_out_files()
        own_files.install()
        for generator in unseeded:
            generator.seed()
        kind, text = answer(ENTRY, params)
        if kind is None:
            return text
        wit = _host.interface("neo_skill_types")
        known = wit.FailureKind.__members__.get(kind.upper().replace("-", "_"), wit.FailureKind.FAILED)
        raise _host.error_type()(wit.Failure(known, text))
