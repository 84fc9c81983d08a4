"""Build an export into a shared library for this processor, keep it on disk, and load it."""

import contextlib
import ctypes
import hashlib
import os
import platform
import shutil
import sys
import tempfile
import weakref
from functools import cache
from pathlib import Path

from treeport.errors import EngineError, InputError
from treeport.exporters.c.export import CExport
from treeport.files import write_files
from treeport.runtimes.c.toolchain import LIBRARY_SUFFIX, compiler_version, find_compiler
from treeport.runtimes.tools import run_tool

CACHE_BYTES = 2**30
"""Past this, the builds that were used longest ago are deleted."""

# Before version 12, GCC vectorises no loop at -O2.
_FLAGS = ("-std=c99", "-O2", "-ftree-vectorize", "-fPIC", "-shared")
_LIBRARY = f"model{LIBRARY_SUFFIX}"
_DIGEST_BYTES = hashlib.sha256().digest_size


@cache
def machine() -> str:
    """An identifier that is equal on machines that can run each other's builds."""
    processor = platform.node()
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        processor = next((x for x in lines if x.startswith(("flags", "Features"))), processor)
    return " ".join([sys.platform, platform.machine(), *platform.libc_ver(), processor])


def build(export: CExport, *flags: str) -> bytes:
    """The library's content, from the cache if it is there."""
    compiler = find_compiler()
    # On x86 the instruction set decides the width of a vector. NEON is always there.
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    is_chosen = any(word.startswith("-march=") for word in compiler)
    native = ["-march=native"] if is_x86 and not is_chosen else []
    command = [*compiler, *_FLAGS, *flags, *native]
    recipe = [*command, compiler_version(compiler), machine(), export.header, export.text]
    entry = _cache_folder() / (hashlib.sha256("\0".join(recipe).encode()).hexdigest() + ".build")
    if (library := _cached(entry)) is not None:
        return library
    with tempfile.TemporaryDirectory(prefix="treeport-") as name:
        folder = Path(name)
        export.save(folder / "model.c")
        run_tool([*command, "model.c", "-o", _LIBRARY, "-lm"], "Compiling the model", folder=folder)
        library = (folder / _LIBRARY).read_bytes()
    # Without a writable cache, each process compiles for itself.
    with contextlib.suppress(OSError, InputError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_files({entry: library + hashlib.sha256(library).digest()})
        _trim(entry.parent)
    return library


def _cache_folder() -> Path:
    if chosen := os.environ.get("TREEPORT_CACHE"):
        return Path(chosen)
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "treeport"
    except RuntimeError:  # A container's user may have no home folder. This path is never writable.
        return Path(os.devnull)


def _cached(entry: Path) -> bytes | None:
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(entry)
    library, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    # Loading a truncated library would crash the process.
    return library if hashlib.sha256(library).digest() == digest else None


def _trim(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.glob("?" * 2 * _DIGEST_BYTES + ".build")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > CACHE_BYTES:
            path.unlink(missing_ok=True)


def load(library: bytes, owner: object) -> ctypes.CDLL:
    """Load a private copy, so that no other process can change or delete it while it runs.

    It is unloaded with `owner`. Otherwise a service that reloads its model would keep each one.
    """
    with contextlib.ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix="treeport-")
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        write_files({Path(folder, _LIBRARY): library})
        try:
            loaded = ctypes.CDLL(str(Path(folder, _LIBRARY)))
        except OSError as error:
            raise EngineError(
                f"Cannot load the compiled model: {error}. Check that CC builds for this machine, "
                "and that TMPDIR names a folder from which programs may run."
            ) from error
        handle = ctypes.c_void_p(loaded._handle)
        if sys.platform == "win32":
            # A library's file cannot be deleted here until it is unloaded.
            stack.callback(ctypes.windll.kernel32.FreeLibrary, handle)
            weakref.finalize(owner, stack.pop_all().close)
        else:
            unload = weakref.finalize(owner, ctypes.CDLL(None).dlclose, handle)
            unload.atexit = False  # type: ignore[misc]
    return loaded
