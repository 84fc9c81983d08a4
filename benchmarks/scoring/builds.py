"""Run each build in a process of its own, to learn its CPU time and peak memory."""

import json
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
    return sum(u.ru_utime + u.ru_stime for u in both), max(u.ru_maxrss for u in both) / 1024


def _build_here(model, peer, cache):
    folder = Path(cache) / model / peer
    builder = PEERS[peer](models.load(model, Path(cache)), folder)
    start, _ = _usage()
    builder.build()
    end, megabytes = _usage()
    (folder / "build.json").write_text(json.dumps({"seconds": end - start, "megabytes": megabytes}))


if __name__ == "__main__":
    _build_here(*sys.argv[1:])
