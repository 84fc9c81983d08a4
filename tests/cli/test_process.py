"""The command as a real process: pipes, signals, full disks and terminals."""

import contextlib
import os
import pty
import resource
import signal
import subprocess
import sys
import time

import pytest

from tests.random_models import NUMERIC, random_model
from treeport.ir.file import save_model

TREEPORT = [sys.executable, "-m", "treeport"]


@pytest.fixture
def folder(tmp_path):
    save_model(random_model(0, trees=200, splits=40, features=NUMERIC), tmp_path / "m.json")
    (tmp_path / "old.py").write_text("old")
    return tmp_path


def start(folder, line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([*TREEPORT, *line.split()], cwd=folder, **options)


def assert_untouched(folder):
    assert sorted(path.name for path in folder.iterdir()) == ["m.json", "old.py"]
    assert (folder / "old.py").read_text() == "old"


def test_a_closed_pipe_ends_quietly(folder):
    with start(folder, "export m.json --to python") as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_disk_that_fills_leaves_the_old_output(folder):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # Under this limit Python would cache truncated bytecode, which breaks every later run.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with start(folder, "export m.json -o old.py", env=env, preexec_fn=limit_file_size) as process:
        assert b"Cannot write old.py" in process.communicate()[1]
    assert process.returncode == 2
    assert_untouched(folder)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file_or_process(folder, tmp_path_factory, stop):
    scratch = tmp_path_factory.mktemp("scratch")
    process = start(
        folder,
        "export m.json -o old.py --verify",
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not any(scratch.glob("*/columns.json")) and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(stop)
    assert (process.communicate()[1], process.returncode) == (b"Interrupted.\n", 130)
    assert list(scratch.iterdir()) == []
    assert_untouched(folder)
    time.sleep(0.5)
    states = subprocess.run(
        ["ps", "-o", "stat=", "-s", str(process.pid)], capture_output=True, check=False
    )
    assert all(state.startswith(b"Z") for state in states.stdout.split())


@pytest.mark.parametrize("module", ["click", "numpy", "jinja2"])
@pytest.mark.parametrize("error", ["raise", "raise ImportError from None"])
def test_an_interruption_at_start_up_shows_no_traceback(folder, module, error):
    (folder / f"{module}.py").write_text(
        f"import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept BaseException: {error}"
    )
    process = start(
        folder,
        "export m.json -o old.py",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert (process.communicate()[1].strip(), process.returncode) == (b"Interrupted.", 130)


def test_a_terminal_shows_a_bar_during_long_work():
    script = (
        "import time; from treeport.cli.progress_bar import progress_bars\n"
        "from treeport.progress import track\n"
        "with progress_bars(): [time.sleep(0.4) for _ in track(range(4), 'Waiting')]"
    )
    terminal, device = pty.openpty()
    command, shown = [sys.executable, "-c", script], b""
    with subprocess.Popen(command, stderr=device, env=os.environ | {"TERM": "xterm"}):
        os.close(device)
        with contextlib.suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    assert b"Waiting" in shown
