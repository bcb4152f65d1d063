"""Shutting this process in, for good, before it runs a student's code. Linux only.

Landlock decides which files it may open. A seccomp filter refuses the system calls that reach
further: sockets, signals to other processes, and changes to a file's owner, mode or time.
"""

import ctypes
import errno
import os
import signal
import site
import struct
import sys
from pathlib import Path

LARGEST_FILE_MB = 500
# Programs and shared libraries. Not all of /usr, since containers keep their work in /usr/src.
SYSTEM = """/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/local/lib /usr/share/fonts
    /etc/ld.so.cache /dev/urandom /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu"""
# Each of these acts on the process itself, on its children, or on a file that Landlock guards.
HARMLESS_CALLS = """
    read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
    sendfile ftruncate fsync fdatasync flock umask getcwd chdir fchdir getdents64 readlink
    readlinkat stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    brk mmap munmap mremap mprotect madvise msync membarrier futex set_robust_list rseq
    clone clone3 fork vfork execve wait4 waitid exit exit_group set_tid_address arch_prctl
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend sigaltstack restart_syscall alarm
    setitimer pause nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    getpid getppid gettid getpgrp getuid geteuid getgid getegid getrusage getrlimit getrandom
    getcpu uname sysinfo sched_yield sched_getaffinity getsockname sendto recvfrom"""

# From the kernel's linux/landlock.h, linux/prctl.h and linux/seccomp.h.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
SET_PDEATHSIG, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 1, 36, 38
ALLOW, FAIL_WITH, MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7


def readable() -> list[Path]:
    """Python and this package, but not the checkout around them, which holds the masters."""
    prefixes = [sys.prefix, sys.base_prefix]
    python = [Path(top, part) for top in prefixes for part in ("bin", "lib", "lib64", "pyvenv.cfg")]
    others = [*SYSTEM.split(), *site.getsitepackages(), site.getusersitepackages()]
    paths = [*python, *map(Path, others), Path(__file__).parents[1]]
    return [path.resolve() for path in paths if path.exists()]


def landlock_version() -> int:
    """Which Landlock the system has. It is an error if that or libseccomp is lacking."""
    if sys.platform != "linux":
        raise OSError("this is not Linux")
    ctypes.CDLL("libseccomp.so.2")
    version = ctypes.CDLL(None).syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        raise OSError("Landlock is missing from this kernel, or is switched off")
    return version


def confine(scratch: Path) -> None:
    """From now on, write only under ``scratch``. Call this before any thread is started."""
    import resource  # which Windows lacks

    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE_MB * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _libc("prctl", SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # an endless loop ends with the grader
    _libc("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans still count towards its memory
    _libc("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _restrict_files(scratch)
    _libc("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # root gives up its powers
    _restrict_calls()


def _restrict_files(scratch: Path) -> None:
    # Version 1 knows 13 rights. Version 2 adds moving a file, and version 3 truncating one.
    every_right = 2 ** min(12 + landlock_version(), 15) - 1
    rights = {path: EXECUTE | READ_FILE | READ_DIR * path.is_dir() for path in readable()}
    rights |= {Path(os.devnull): READ_FILE | WRITE_FILE, scratch: every_right}
    ruleset = _libc("syscall", CREATE_RULESET, struct.pack("Q", every_right), 8, 0)
    for path, allowed in rights.items():
        place = os.open(path, os.O_PATH)
        _libc("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, place), 0)
        os.close(place)
    _libc("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _restrict_calls() -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    # Any other call seems not to exist, which makes libraries fall back on an older one.
    rules = ctypes.c_void_p(library.seccomp_init(FAIL_WITH | errno.ENOSYS))

    def add(call: str, action: int = ALLOW, argument: int = 0, mask: int = 0, be: int = 0) -> None:
        """Take the action if the masked bits of that argument have the value ``be``."""
        number = library.seccomp_syscall_resolve_name(call.encode())
        condition = struct.pack("IIQQ", argument, MASKED_EQUAL, mask, be)
        if number >= 0:  # or else this processor has no such call
            library.seccomp_rule_add_array(rules, action, number, int(mask > 0), condition)

    whole = 2**32 - 1
    for call in HARMLESS_CALLS.split():
        add(call)
    for call, flags in [("open", 1), ("openat", 2)]:
        # Early versions of Landlock let a file that is opened for reading be truncated.
        add(call, argument=flags, mask=os.O_TRUNC, be=0)
        add(call, argument=flags, mask=3, be=os.O_WRONLY)
        add(call, argument=flags, mask=3, be=os.O_RDWR)
    for command in [*range(8), 1030]:  # duplicates, flags and locks, but no owner to be signalled
        add("fcntl", argument=1, mask=whole, be=command)
    for request in [0x5401, 0x5421, 0x5450, 0x5451]:  # isatty, set_blocking and set_inheritable
        add("ioctl", argument=1, mask=whole, be=request)
    add("kill", mask=whole, be=os.getpid())
    add("tgkill", mask=whole, be=os.getpid())
    add("prlimit64", mask=whole, be=0)  # its own limits
    add("socketpair", argument=1, mask=15, be=1)  # for asyncio: a stream can reach no third party
    add("socket", FAIL_WITH | errno.EACCES)
    for call in ["chmod", "fchmod", "fchmodat"]:
        add(call, FAIL_WITH | 0)  # does nothing and succeeds, so that shutil.copy works
    if failure := library.seccomp_load(rules):
        raise OSError(-failure, "seccomp refused the filter")


def _libc(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function} failed")
    return result
