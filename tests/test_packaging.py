"""treeport as a user gets it: installed, outside the checkout, perhaps with no extra."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, unavailable

pytestmark = pytest.mark.xdist_group("packaging")

PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]

# Refuses every package but the standard library and what `pip install treeport` brings.
WITHOUT_EXTRAS = """
import sys
ALLOWED = {*sys.stdlib_module_names, "treeport", "treeport_templates", "click", "google", "jinja2",
    "markdown_it", "markupsafe", "mdurl", "ml_dtypes", "narwhals", "numpy", "onnx", "pygments",
    "rich", "typing_extensions"}
class Gate:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in ALLOWED and not name.startswith("_"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, Gate())
from treeport.cli.main import main
main()
"""


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the files that git tracks, as they are now."""
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", cwd=ROOT).stdout.splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_and_template_and_no_more(repository, wheel):
    tracked = run("git", "ls-files", "treeport", "templates", cwd=repository).stdout.split()
    shipped = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    assert sorted(name.replace("treeport_templates/", "templates/") for name in shipped) == tracked


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_the_demo_runs_outside_the_checkout(repository, wheel, source, tmp_path):
    site = tmp_path / "site"
    package = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    run(*PIP, "install", *OFFLINE, "--target", site, package)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    script = "import treeport, treeport_templates as t; print(treeport.__file__, t.__file__)"
    assert run(sys.executable, "-c", script, **outside).stdout.count(str(site)) == 2
    # With nothing on the path, the compiler is the one that the `compiler` extra brings.
    outside["env"] |= {"PATH": "", "CC": ""} if source == "wheel" else {}
    assert run(site / "bin" / "treeport", "demo", **outside).stdout.count("\nOK: ") == 5


def test_importing_treeport_loads_no_other_package():
    script = "import sys; old = set(sys.modules); import treeport; print(*set(sys.modules) - old)"
    packages = {name.partition(".")[0] for name in run(sys.executable, "-c", script).stdout.split()}
    assert packages - sys.stdlib_module_names == {"treeport"}


@pytest.mark.parametrize("name", ["lightgbm_2.2.3_dart.txt", "xgboost_1.6.2_two_classes.json"])
@pytest.mark.parametrize("output", ["m.py", "m.sql --dialect postgres", "m.c", "m.onnx", "m.md"])
def test_booster_files_export_with_no_extra(name, output, tmp_path):
    command = [
        "export",
        ROOT / "tests/importers/boosters/old_releases" / name,
        "-o",
        *output.split(),
    ]
    run(sys.executable, "-c", WITHOUT_EXTRAS, *command, cwd=tmp_path)
    assert (tmp_path / output.split()[0]).stat().st_size > 0


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("export MODEL -o m.onnx --verify", "onnx"),
        ("export MODEL --dialect duckdb --verify", "duckdb"),
        ("predict MODEL rows.parquet", "tables"),
        ("demo", "demo"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(arguments, extra, tmp_path):
    model = ROOT / "tests" / "frozen" / "version-1" / "median.treeport.json"
    command = [model if word == "MODEL" else word for word in arguments.split()]
    done = run(sys.executable, "-c", WITHOUT_EXTRAS, *command, cwd=tmp_path, status=2)
    assert f'pip install "treeport[{extra}]"' in done.stderr
