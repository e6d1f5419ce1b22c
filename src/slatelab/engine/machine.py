"""What this machine has to offer."""

from contextlib import suppress
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Under the process's affinity and the container's quota."""
    from joblib.externals.loky import cpu_count

    return cpu_count()


def free_memory() -> int:
    """Bytes that this process may still take, under the machine's, the container's and its own limits."""
    process = psutil.Process()
    used, limits = process.memory_info(), [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # no container, or "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    if psutil.LINUX and (space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(space - used.vms)
    return min(limits)
