"""The toolchains and linters of Java, JavaScript, Go, C# and Rust."""

import shutil
import subprocess

import treeport
from tests.support import unavailable
from treeport.runtimes.languages.toolchains import TOOLCHAINS

TARGETS = ("java", "javascript", "go", "csharp", "rust")


def require(*tools):
    for tool in tools:
        if not shutil.which(tool):
            unavailable(f"{tool} is not installed")


def toolchain(name):
    """A target's first toolchain, or one by its title."""
    found = next(own for own in TOOLCHAINS if name in (own.target, own.title))
    require(found.version_command[0])
    return found


def export(target, model, number=None, **options):
    """With a number, it can be built beside others."""
    if number is not None and target in ("java", "csharp"):
        options["name"] = f"Model{number}"
        if number % 2:
            options["package" if target == "java" else "namespace"] = "risk.models"
    return getattr(treeport, f"to_{target}")(model, **options)


def run(folder, *command):
    require(command[0])
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def assert_silent(folder, *command):
    done = run(folder, *command)
    said = done.stdout + done.stderr
    assert (done.returncode, said) == (0, ""), said[:6000]
