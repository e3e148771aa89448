"""Runs a program that starts others, such as a coding agent: on given folders, with one TCP port, for a bounded time.

A keeper stands outside the confinement. It adopts every process that the program leaves behind, and kills them all when
the program ends, its time is up, or the caller is gone.
"""

import contextlib
import ctypes
import json
import mimetypes
import os
import platform
import subprocess
import sys
from collections.abc import Generator
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from . import confine
from .confine import MAKE_DIR, READ_DIR, READ_FILE, REFER, REMOVE_DIR, WRITE, WRITE_FILE, libc
from .limits import watch
from .seccomp import ALLOW, AND, ARCHITECTURES, DENY, JUMP_IF_EQUAL, KILL, LOAD, RETURN, WHOLE, step

SYSTEM = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec", "/usr/share", "/usr/local/bin", "/usr/local/lib"]
SYSTEM += ["/etc/passwd", "/etc/group", "/etc/localtime", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/dev/zero"]
LIMITS = {"memory_mb": 8192, "output_mb": 256, "most_threads": 1024}
LONGEST_LINE = 1 << 20
ENDINGS = {"time": 124, "memory": 123, "output": 122, "threads": 121}  # the keeper's exit status at each limit

# From linux/landlock.h, linux/prctl.h, linux/capability.h, linux/filter.h and sys/socket.h.
EXECUTE, MAKE_LINK, BIND, CONNECT, PORT_RULE, OWN_SOCKETS_AND_SIGNALS = 1, 1 << 12, 1, 2, 2, 3
VERSION_WITH_PORTS, VERSION_WITH_SCOPES, SET_CHILD_SUBREAPER, CAPABILITY_VERSION = 4, 6, 36, 0x20080522
JUMP_IF_ANY_BIT, X32_CALL, AF_INET, SOCK_STREAM, IPPROTO_TCP, MSG_FASTOPEN = 0x45, 1 << 30, 2, 1, 6, 1 << 29

# Landlock guards only a plain TCP connection, so the other ways to a network or a local service are closed here.
# A call's numbers on both architectures, and what it needs to be allowed: an argument, a mask, and the right values.
GUARDED: list[tuple[tuple[int, int], int, int, list[int]]] = [
    ((41, 198), 0, WHOLE, [AF_INET]),  # socket
    ((41, 198), 1, 0xF, [SOCK_STREAM]),
    ((41, 198), 2, WHOLE, [0, IPPROTO_TCP]),
    ((44, 206), 3, MSG_FASTOPEN, [0]),  # sendto
    ((46, 211), 2, MSG_FASTOPEN, [0]),  # sendmsg
    ((307, 269), 3, MSG_FASTOPEN, [0]),  # sendmmsg
    ((50, 201), 0, 0, []),  # listen
    ((425, 425), 0, 0, []),  # io_uring_setup
    ((250, 219), 0, 0, []),  # keyctl, behind which are the user's Kerberos tickets
]


@dataclass(frozen=True)
class Program:
    command: list[str]
    environment: dict[str, str]  # the whole of it
    stdin: str  # a file
    folder: str  # that it works in. It can make only plain files and folders there
    home: str  # that it may do anything in
    readable: list[str]  # beside `always_readable()`
    devices: list[str]
    port: int
    seconds: float


class Stopped(Exception):
    """The program did not end well. `limit` names the one that it passed, if any."""

    def __init__(self, status: int) -> None:
        self.limit = next((name for name, ending in ENDINGS.items() if ending == status), None)
        super().__init__(f"was stopped at its {self.limit} limit" if self.limit else f"ended with status {status}")


def unavailable() -> str | None:
    """Why this system cannot confine a program, or None if it can."""
    if confine.unavailable() or confine.landlock_version() < VERSION_WITH_PORTS:
        return "That needs Linux 6.7 or later, on x86-64 or ARM64, with Landlock and seccomp enabled."
    return None


def always_readable() -> list[Path]:
    """The system's programs, this Python with its libraries, and Cellwright's source."""
    source = [path for path, _ in confine.source(Path(__file__).parents[1])]
    others = [*SYSTEM, *mimetypes.knownfiles, *confine.MACHINE, sys.executable, f"{sys.prefix}/pyvenv.cfg"]
    return [*confine.python_installation(), *filter(Path.exists, map(Path, others)), *source]


def output_of(program: Program) -> Generator[str, None, None]:
    """Each line that it prints, as it comes. Nothing is left running once the iterator has ended or been closed."""
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env={}, cwd="/", start_new_session=True) as keeper:
        assert keeper.stdin and keeper.stdout
        keeper.stdin.write(f"{json.dumps(asdict(program))}\n".encode())
        keeper.stdin.flush()
        while line := keeper.stdout.readline(LONGEST_LINE):
            yield line.decode(errors="replace")
    if keeper.returncode:
        raise Stopped(keeper.returncode)


def _keep(program: Program) -> int:
    libc("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.dup2(1, 2)
    try:
        with Path(program.stdin).open("rb") as stdin:
            child = subprocess.Popen(
                program.command,
                stdin=stdin,
                env=program.environment,
                cwd=program.folder,
                start_new_session=True,
                preexec_fn=lambda: _confine(program),
            )
        ending = watch(child.pid, {"seconds": program.seconds, "writable": [program.folder], **LIMITS}, 0.1)
        return ENDINGS.get(ending["limit"]) or int(ending["status"] != 0)
    finally:
        with contextlib.suppress(ChildProcessError):  # none is left
            while True:
                for process in psutil.Process().children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
                os.waitpid(-1, os.WNOHANG)


def _confine(program: Program) -> None:
    readable = [*always_readable(), *map(Path, program.readable)]
    rights = {path: EXECUTE | READ_FILE | (READ_DIR if path.is_dir() else 0) for path in readable}
    rights |= dict.fromkeys(map(Path, (os.devnull, *program.devices)), READ_FILE | WRITE_FILE)
    rights[Path(program.folder)] = own = WRITE | EXECUTE | MAKE_DIR | REMOVE_DIR | REFER
    rights[Path(program.home)] = own | MAKE_LINK
    confine.restrict(rights, _filter(platform.machine()))

    scopes = OWN_SOCKETS_AND_SIGNALS if confine.landlock_version() >= VERSION_WITH_SCOPES else 0
    ruleset = libc("syscall", confine.CREATE_RULESET, (ctypes.c_uint64 * 3)(0, BIND | CONNECT, scopes), 24, 0)
    libc("syscall", confine.ADD_RULE, ruleset, PORT_RULE, (ctypes.c_uint64 * 2)(CONNECT, program.port), 0)
    libc("syscall", confine.RESTRICT_SELF, ruleset, 0)
    libc("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())  # root gives up its powers


def _filter(machine: str) -> bytes:
    audit, place = ARCHITECTURES[machine]
    steps = [step(LOAD, 4), step(JUMP_IF_EQUAL, audit, if_true=1), step(RETURN, KILL)]
    steps += [step(LOAD, 0), step(JUMP_IF_ANY_BIT, X32_CALL, if_false=1), step(RETURN, KILL)]
    for numbers, argument, mask, values in GUARDED:
        check = [step(LOAD, 16 + 8 * argument), step(AND, mask)]
        check += [step(JUMP_IF_EQUAL, value, if_true=len(values) - index) for index, value in enumerate(values)]
        check += [step(RETURN, DENY)]
        steps += [step(LOAD, 0), step(JUMP_IF_EQUAL, numbers[place], if_false=len(check)), *check]
    return b"".join([*steps, step(RETURN, ALLOW)])


if __name__ == "__main__":
    sys.exit(_keep(Program(**json.loads(sys.stdin.readline()))))
