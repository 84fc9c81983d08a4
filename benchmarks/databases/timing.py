"""CPU time that includes the database servers."""

import os
from pathlib import Path


def cpu_seconds():
    """Of this process and all its living descendants."""
    children, ticks = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        children.setdefault(int(fields[1]), []).append(int(path.parent.name))
        ticks[int(path.parent.name)] = int(fields[11]) + int(fields[12])
    family = [os.getpid()]
    for pid in family:
        family += children.get(pid, [])
    return sum(ticks[pid] for pid in family) / os.sysconf("SC_CLK_TCK")
