"""Programs on the host, in a jail. Needs a matching prefix under `commands`."""

from dataclasses import dataclass

from neo import _host

_LONGEST_MS = 2**32 - 1


@dataclass
class Output:
    exit_code: int | None
    """`None` if a signal ended it."""
    stdout: str
    stderr: str
    truncated: bool


def run(argv: list[str], *, stdin: str | bytes = b"", timeout: float | None = None) -> Output:
    """No shell reads `argv`, and an exit code other than 0 is not an error. `timeout` is in seconds."""
    if isinstance(argv, str):
        raise TypeError('give the program and its arguments as a list, such as ["git", "status"]')
    timeout_ms = None if timeout is None else min(max(round(timeout * 1000), 0), _LONGEST_MS)
    given = stdin.encode() if isinstance(stdin, str) else stdin
    ran = _host.call("commands", "run", [str(word) for word in argv], given, timeout_ms)
    return Output(
        ran.exit_code, ran.stdout.decode(errors="replace"), ran.stderr.decode(errors="replace"), ran.truncated
    )
