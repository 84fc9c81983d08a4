"""Run each build in a process of its own, to learn its CPU time and peak memory."""

import json
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

from scoring import models
from scoring.peers import PEERS


def build(model, peer, cache, *, again=False):
    """Seconds and megabytes. A peer's build and its figures are kept, as some take minutes."""
    folder = cache / model / peer
    record = folder / "build.json"
    if again or not record.exists():
        print(f"Building {model} for {peer}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        command = [sys.executable, "-m", "scoring.builds", model, peer, cache]
        subprocess.run(command, cwd=Path(__file__).parent.parent, check=True, stdout=sys.stderr)
    return json.loads(record.read_text())


def _usage():
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    # This process's own ru_maxrss starts from that of the process that made it.
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return sum(u.ru_utime + u.ru_stime for u in both), max(own, both[1].ru_maxrss) / 1024


def _build_here(model, peer, cache):
    folder = Path(cache) / model / peer
    builder = PEERS[peer](models.load(model, Path(cache)), folder)
    start, _ = _usage()
    builder.build()
    end, megabytes = _usage()
    (folder / "build.json").write_text(json.dumps({"seconds": end - start, "megabytes": megabytes}))


if __name__ == "__main__":
    _build_here(*sys.argv[1:])
