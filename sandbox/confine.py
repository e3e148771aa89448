"""Confines the calling process for good: Landlock decides which files, seccomp which system calls."""

import ctypes
import functools
import os
import platform
import signal
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import seccomp

REMEDY = (
    "Free-form code needs Linux 5.13 or later, on x86-64 or ARM64, with Landlock and seccomp enabled. "
    "Run it on such a machine or virtual machine. Unedited specs run anywhere, and unedited recipes need no sandbox."
)

# They tell the helper where compiled code is cached if the installation is read-only. No job sees them.
CACHE_VARIABLES = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")

# From linux/landlock.h and linux/prctl.h. Landlock's calls have the same numbers on both architectures.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE_FILE, READ_FILE, READ_DIR, REMOVE_FILE, MAKE_FILE, TRUNCATE = (1 << bit for bit in (1, 2, 3, 5, 8, 14))
REMOVE_DIR, MAKE_DIR, REFER = (1 << bit for bit in (4, 7, 13))
WRITE = READ_FILE | READ_DIR | WRITE_FILE | REMOVE_FILE | MAKE_FILE | TRUNCATE  # never a link, a pipe or a device
SET_DEATH_SIGNAL, SET_DUMPABLE, GET_SECCOMP, SET_SECCOMP, SET_NO_NEW_PRIVS = 1, 4, 21, 22, 38

# What numerical libraries read to size their pools of threads and memory. No other process is in sight.
MACHINE = ("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/sys/vm", "/sys/fs/cgroup")
MACHINE += ("/sys/devices/system", "/sys/kernel/mm")
GPU_DRIVER = ("/proc/driver/nvidia", "/proc/devices", "/proc/modules", "/sys/bus/pci", "/sys/devices", "/sys/module")


class _PathRule(ctypes.Structure):
    _pack_ = 1
    _fields_ = (("allowed", ctypes.c_uint64), ("fd", ctypes.c_int32))


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("program", ctypes.c_char_p))


def unavailable() -> str | None:
    """Why this system cannot confine code, with the remedy, or None if it can."""
    if sys.platform != "linux" or platform.machine() not in seccomp.ARCHITECTURES:
        return f"There is no sandbox on {platform.system()} {platform.machine()}. {REMEDY}"
    try:
        landlock_version()
        libc("prctl", GET_SECCOMP, 0, 0, 0, 0)
    except OSError as error:
        return f"This kernel offers no sandbox ({error.strerror}). {REMEDY}"
    return None


def confine(readable: Iterable[Path], scratch: Path) -> None:
    """Leaves the process Python and `readable` to read, `scratch` to write, and no way out. Raises if it cannot."""
    restrict(_to_read(readable) | {scratch: WRITE}, seccomp.program(platform.machine()))


def confine_for_training(readable: Iterable[Path], writable: Iterable[Path], *, gpu: bool) -> None:
    """As `confine`, with Cellwright's source and the machine's description to read, and folders to make."""
    libraries = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    shared = [file for folder in libraries for file in Path(folder).glob("*.so*")]
    described = filter(os.path.exists, map(Path, (*MACHINE, *shared, *(GPU_DRIVER if gpu else ()))))
    rights = dict(source(Path(__file__).parents[1])) | _to_read([*described, *readable])
    rights |= dict.fromkeys(writable, WRITE | MAKE_DIR | REMOVE_DIR | REFER)
    if gpu:  # its driver also names its threads
        rights |= dict.fromkeys([*Path("/dev").glob("nvidia*"), Path("/proc/self/task")], READ_FILE | WRITE_FILE)
    restrict(rights, seccomp.program(platform.machine(), training=True, gpu=gpu))


def _to_read(readable: Iterable[Path]) -> dict[Path, int]:
    rights = {path: READ_FILE | (READ_DIR if path.is_dir() else 0) for path in (*python_installation(), *readable)}
    return rights | {Path(os.devnull): READ_FILE | WRITE_FILE}


def source(root: Path) -> Iterator[tuple[Path, int]]:
    """The packages under `root`, file by file, so that data kept in a checkout stay closed wherever they lie."""
    for package in (marker.parent for marker in root.glob("*/__init__.py")):
        yield package, READ_DIR
        yield from ((file, READ_FILE) for file in (*package.glob("*.py"), *package.glob("__pycache__/*.pyc")))
        yield from source(package)


def restrict(rights: dict[Path, int], program: bytes) -> None:
    libc("prctl", SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    libc("prctl", SET_DUMPABLE, 0, 0, 0, 0)
    libc("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)

    handled = (1 << {1: 13, 2: 14}.get(landlock_version(), 15)) - 1
    ruleset = libc("syscall", CREATE_RULESET, ctypes.byref(ctypes.c_uint64(handled)), 8, 0)
    for path, allowed in rights.items():
        fd = os.open(path, os.O_PATH)
        libc("syscall", ADD_RULE, ruleset, 1, ctypes.byref(_PathRule(allowed & handled, fd)), 0)
        os.close(fd)
    libc("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    libc("prctl", SET_SECCOMP, 2, ctypes.byref(_Filter(len(program) // 8, program)), 0, 0)


@functools.cache
def python_installation() -> list[Path]:
    """Libraries only: neither the prefix as a whole nor an editable checkout, since people keep studies in both."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    folders += ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo", "/dev/urandom"]
    return [path for path in map(Path, dict.fromkeys(folders)) if path.exists()]


def landlock_version() -> int:
    return libc("syscall", CREATE_RULESET, None, 0, 1)


def libc(function: str, *arguments: object) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
