"""A pytest plugin that shows the project's own modules the standard library as Windows has it.

Other libraries still see the real one: they ask which system this is, and would then look for Windows' own modules.
"""

import builtins
import re
from types import ModuleType

MISSING_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "syslog", "termios", "tty", "uvloop"}
MISSING_NAMES = {
    "os": r"gete?[ug]id|set(e?[ug]id|sid|pgid)|getpgid|killpg|fork.*|openpty|mkfifo|f?chown|nice|uname|sched_.*",
    "psutil": r"RLIM.*",
    "signal": r"SIG(?!(ABRT|FPE|ILL|INT|SEGV|TERM|_DFL|_IGN)$).*|alarm|pause|setitimer|pthread_.*",
    "socket": r"AF_UNIX|SO_REUSEPORT",
}
real_import = builtins.__import__


def as_on_windows(module):
    missing = MISSING_NAMES.get(module.__name__, "")
    copy = ModuleType(module.__name__)
    vars(copy).update({name: value for name, value in vars(module).items() if not re.fullmatch(missing, name)})
    if module.__name__ == "sys":
        copy.platform = "win32"
    if module.__name__ == "os":
        copy.name = "nt"
    return copy


def hiding_import(name, globals=None, locals=None, fromlist=(), level=0):  # noqa: A002  # callers use these keywords
    importer = (globals or {}).get("__name__", "")
    if not importer.startswith(("tests.", "crmguard_")):
        return real_import(name, globals, locals, fromlist, level)
    if name.partition(".")[0] in MISSING_MODULES:
        raise ModuleNotFoundError(f"No module named {name!r}")
    module = real_import(name, globals, locals, fromlist, level)
    return as_on_windows(module) if name in (*MISSING_NAMES, "sys") else module


builtins.__import__ = hiding_import
