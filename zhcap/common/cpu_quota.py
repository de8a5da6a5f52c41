"""The share of the processor that a Linux container may use."""

from contextlib import suppress
from pathlib import Path


def cpu_quota(root: Path = Path("/")) -> float | None:
    """In cores: the tightest limit on this process's control group, or on one above it."""
    mount, groups = root / "sys/fs/cgroup", {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(name.lstrip("/"))
                groups |= {own, *own.parents}
    quotas = []
    for group in groups:
        version_2 = [mount / group / "cpu.max"]
        version_1 = [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
        for files in (version_2, version_1):
            with suppress(OSError, ValueError):  # No limit is "max" in version 2, and -1 in 1.
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                quotas += [quota / period] if quota > 0 else []
    return min(quotas, default=None)
