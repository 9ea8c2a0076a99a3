"""`subprocess`, for Python, Node and the shell's commands. A child runs to its end once it has all of its input."""

import errno
import io
import json
import os
import shlex
import sys
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

import neo_start

NOT_FOUND = 127
KILLED = -9


class _Input(io.BytesIO):
    """Keeps what was written after it is closed."""

    def close(self) -> None:
        pass


class Popen:
    pid = 2

    def __init__(
        self,
        args: Any,
        bufsize: int = -1,
        executable: Any = None,
        stdin: Any = None,
        stdout: Any = None,
        stderr: Any = None,
        *,
        shell: bool = False,
        cwd: Any = None,
        env: Any = None,
        text: bool | None = None,
        universal_newlines: bool | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        **_about_real_processes: object,
    ) -> None:
        self.args = args
        self.returncode: int | None = None
        words = [os.fsdecode(word) for word in ([args] if isinstance(args, str | bytes | os.PathLike) else args)]
        self._program = None if shell else words[0]
        if shell or not os.path.basename(words[0]).startswith("python"):
            words = ["bash", "-c", words[0] if shell else shlex.join(words)]
        folder = os.path.abspath(cwd or ".")
        os.stat(folder)
        self._process = {"argv": words, "env": dict(os.environ if env is None else env), "cwd": folder}
        is_text = text or universal_newlines or encoding or errors
        self._codec = {"encoding": encoding or "utf-8", "errors": errors} if is_text else None
        self._targets = (stdout, stderr)
        self._pipes: list[Any] = [None, None]
        self._input = _Input(b"" if stdin in (PIPE, DEVNULL) else _own_stdin() if stdin is None else _read_all(stdin))
        self.stdin = self._as_asked(self._input) if stdin == PIPE else None
        if self.stdin is None:
            self.wait()

    def _as_asked(self, stream: io.BytesIO) -> Any:
        codec: Any = self._codec
        return io.TextIOWrapper(stream, write_through=True, **codec) if codec else stream

    @property
    def stdout(self) -> Any:
        self.wait()
        return self._pipes[0]

    @property
    def stderr(self) -> Any:
        self.wait()
        return self._pipes[1]

    def wait(self, timeout: float | None = None) -> int:
        """Only the call's own time limit ends a child."""
        if self.returncode is not None:
            return self.returncode
        self.returncode = KILLED
        status, headers, body = neo_start.call("process.run", self._input.getvalue(), process=json.dumps(self._process))
        if status != 200:
            raise OSError(errno.EAGAIN, body.decode())
        end, exit_code = int(headers["stdout-bytes"]), int(headers["exit-code"])
        out, error = body[:end], body[end:]
        if exit_code == NOT_FOUND and self._program and f"{self._program}: ".encode() in error:
            raise FileNotFoundError(errno.ENOENT, "No such program in Neo's sandbox", self._program)
        if self._targets[1] == STDOUT:
            out, error = out + error, b""
        for index, (target, content) in enumerate(zip(self._targets, (out, error), strict=True)):
            if target == PIPE:
                self._pipes[index] = self._as_asked(io.BytesIO(content))
            elif target not in (DEVNULL, STDOUT):
                _write_all(index + 1 if target is None else target, content)
        self.returncode = exit_code
        return exit_code

    poll = wait

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if input and self.stdin:
            self.stdin.write(input)
        return self.stdout and self.stdout.read(), self.stderr and self.stderr.read()

    def kill(self) -> None:
        if self.returncode is None:
            self.returncode = KILLED

    terminate = kill

    def __enter__(self) -> "Popen":
        return self

    def __exit__(self, *_: object) -> None:
        self.wait()


def _own_stdin() -> bytes:
    """Nothing shows whether the child read it, so this process keeps it too."""
    if sys.stdin.isatty() or not hasattr(sys.stdin, "buffer"):
        return b""
    rest = sys.stdin.buffer.read()
    sys.stdin = io.TextIOWrapper(io.BytesIO(rest), encoding="utf-8")
    return rest


def _read_all(source: Any) -> bytes:
    content = source.read() if hasattr(source, "read") else io.FileIO(source, closefd=False).readall()
    return content.encode() if isinstance(content, str) else bytes(content)


def _write_all(target: Any, content: bytes) -> None:
    with open(target if isinstance(target, int) else target.fileno(), "wb", closefd=False) as file:
        file.write(content)


def system(command: str) -> int:
    sys.stdout.flush()
    return Popen(command, shell=True).wait() << 8
