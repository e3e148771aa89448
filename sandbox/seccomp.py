"""The system calls that confined code may make, as a seccomp filter.

It is a list of what is allowed, so sockets, new processes, signals, chmod and every call added to Linux later fail.
"""

import errno
import struct

# Machine name: its audit constant, and its place in the pairs of numbers below.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

# fmt: off
NUMBERS: dict[str, tuple[int, int | None]] = {
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "pwrite64": (18, 68), "lseek": (8, 62), "close": (3, 57), "openat": (257, 56), "open": (2, None),
    "fstat": (5, 80), "stat": (4, None), "lstat": (6, None), "newfstatat": (262, 79), "statx": (332, 291),
    "access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439), "getdents64": (217, 61),
    "getcwd": (79, 17), "unlink": (87, None), "unlinkat": (263, 35), "rename": (82, None), "renameat": (264, 38),
    "ftruncate": (77, 46), "fsync": (74, 82), "dup": (32, 23), "dup2": (33, None), "dup3": (292, 24),
    "fcntl": (72, 25),
    "mmap": (9, 222), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226), "madvise": (28, 233),
    "brk": (12, 214),
    "clone": (56, 220), "clone3": (435, 435), "futex": (202, 98), "set_robust_list": (273, 99), "rseq": (334, 293),
    "sched_yield": (24, 124), "sched_getaffinity": (204, 123), "exit": (60, 93), "exit_group": (231, 94),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139), "sigaltstack": (131, 132),
    "restart_syscall": (219, 128),
    "getpid": (39, 172), "gettid": (186, 178), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177), "uname": (63, 160), "sysinfo": (99, 179), "getrandom": (318, 278),
    "getrusage": (98, 165), "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169),
    "nanosleep": (35, 101), "clock_nanosleep": (230, 115), "pselect6": (270, 72),
}
FOR_TRAINING: dict[str, tuple[int, int | None]] = {
    "mkdir": (83, None), "mkdirat": (258, 34), "rmdir": (84, None), "renameat2": (316, 276), "chdir": (80, 49),
    "readlink": (89, None), "readlinkat": (267, 78), "statfs": (137, 43), "fstatfs": (138, 44),
    "fdatasync": (75, 83), "msync": (26, 227), "sendfile": (40, 71), "umask": (95, 166),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "utimensat": (280, 88), "listxattr": (194, 11),
    "pipe2": (293, 59), "eventfd2": (290, 19), "poll": (7, None), "ppoll": (271, 73), "select": (23, None),
    "prlimit64": (302, 261), "getppid": (110, 173), "getcpu": (309, 168), "times": (100, 153),
    "membarrier": (324, 283), "get_mempolicy": (239, 236), "sched_get_priority_max": (146, 125),
    "sched_get_priority_min": (147, 126),
}
# CUDA's driver listens on a Unix socket of its own. Nothing can be accepted on it, connected to or sent.
FOR_GPUS: dict[str, tuple[int, int | None]] = {
    "ioctl": (16, 29), "socket": (41, 198), "bind": (49, 200), "listen": (50, 201), "setsockopt": (54, 208),
    "mbind": (237, 235), "set_mempolicy": (238, 237),
}
# fmt: on

ALLOW = 0x7FFF0000
DENY = 0x00050000 | errno.EACCES
ABSENT = 0x00050000 | errno.ENOSYS
IGNORE = 0x00050000  # succeeds, and does nothing
KILL = 0x80000000
LOAD, AND, JUMP_IF_EQUAL, RETURN = 0x20, 0x54, 0x15, 0x06
WHOLE, CLONE_THREAD, O_TRUNC, MAP_SHARED_ANONYMOUS = 0xFFFFFFFF, 0x10000, 0x200, 0x21

# Call: which argument, under which mask, which values, the verdict on those values, the verdict on any other.
CONDITIONS: dict[str, tuple[int, int, list[int], int, int]] = {
    "clone": (0, CLONE_THREAD, [CLONE_THREAD], ALLOW, DENY),  # threads die with the process
    "clone3": (0, 0, [], ABSENT, ABSENT),  # its flags are out of a filter's sight; libc then uses clone
    "fcntl": (1, WHOLE, [0, 1, 2, 3, 4, 1030], ALLOW, DENY),  # not locks or F_SETOWN, which reach other processes
    "mmap": (3, MAP_SHARED_ANONYMOUS, [MAP_SHARED_ANONYMOUS], DENY, ALLOW),  # can hold memory that is not resident
    "open": (1, O_TRUNC | 3, [O_TRUNC, O_TRUNC | 3], DENY, ALLOW),  # before Linux 6.2, Landlock misses
    "openat": (2, O_TRUNC | 3, [O_TRUNC, O_TRUNC | 3], DENY, ALLOW),  # truncation by a reader
    "prlimit64": (0, WHOLE, [0], ALLOW, DENY),  # its own limits only
    "socket": (0, WHOLE, [1], ALLOW, DENY),  # AF_UNIX
    # Copying a file also copies its mode, date and attributes, and Landlock does not guard those.
    **dict.fromkeys(["chmod", "fchmod", "fchmodat", "utimensat", "listxattr"], (0, 0, [], IGNORE, IGNORE)),
}


def program(machine: str, *, training: bool = False, gpu: bool = False) -> bytes:
    """The filter as classic BPF."""
    audit, place = ARCHITECTURES[machine]
    steps = [step(LOAD, 4), step(JUMP_IF_EQUAL, audit, if_true=1), step(RETURN, KILL), step(LOAD, 0)]
    allowed = NUMBERS | (FOR_TRAINING if training else {}) | (FOR_GPUS if gpu else {})
    conditions = {name: rule for name, rule in CONDITIONS.items() if not (gpu and name == "mmap")}  # CUDA pins memory
    for name, numbers in allowed.items():
        if (number := numbers[place]) is not None:
            verdict = _conditional(*conditions[name]) if name in conditions else [step(RETURN, ALLOW)]
            steps += [step(JUMP_IF_EQUAL, number, if_false=len(verdict)), *verdict]
    return b"".join([*steps, step(RETURN, DENY)])


def _conditional(argument: int, mask: int, values: list[int], on_match: int, otherwise: int) -> list[bytes]:
    steps = [step(LOAD, 16 + 8 * argument), step(AND, mask)]
    for value in values:
        steps += [step(JUMP_IF_EQUAL, value, if_false=1), step(RETURN, on_match)]
    return [*steps, step(RETURN, otherwise)]


def step(code: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, operand)
