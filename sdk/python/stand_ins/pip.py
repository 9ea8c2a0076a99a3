"""`pip install`, as instructions often begin with it. A skill's packages come with it, so this only checks."""

import importlib.metadata
import re
import sys
from pathlib import Path


def is_installed(name: str) -> bool:
    return any(importlib.metadata.distributions(name=name)) or name in ("requests", "httpx")


def main(arguments: list[str]) -> int:
    if arguments[:1] != ["install"]:
        print("pip: only `pip install` works here", file=sys.stderr)
        return 2
    lines: list[str] = []
    for before, argument in zip(arguments, arguments[1:], strict=False):
        lines += Path(argument).read_text().splitlines() if before in ("-r", "--requirement") else [argument]
    names = [found[0] for line in lines if (found := re.match(r"\w[\w.-]*", line.strip()))]
    missing = [name for name in names if not is_installed(name)]
    if missing:
        print(f"pip: {', '.join(missing)} cannot be installed in Neo's sandbox", file=sys.stderr)
        return 1
    for name in names:
        print(f"Requirement already satisfied: {name}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
