"""Read whole files within the size limit, and write them atomically."""

import gzip
import io
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from treeport import limits
from treeport.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_CHUNK_BYTES = 2**24
_GZIP_MAGIC = b"\x1f\x8b"
_WRITE_BITS = 0o222


def read_bytes(path: PathLike) -> bytes:
    """The file's content, decompressed if it is gzip."""
    path = Path(path)
    try:
        limits.FILE_BYTES.check(path.stat().st_size, str(path))
        content = path.read_bytes()
        if not content.startswith(_GZIP_MAGIC):
            return content
        with gzip.open(io.BytesIO(content)) as stream:
            # Measure the size first, so that a file past the limit takes no memory.
            while stream.read(_CHUNK_BYTES):
                limits.FILE_BYTES.check(stream.tell(), f"{path}, decompressed,")
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot decompress {path}: {error}. Copy or save the file again."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only if the block ends without an error."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A device or a pipe has no old content to protect, and must not be renamed over.
            with Path(path).open("wb") as stream:
                yield stream
            return
        destination = Path(path).resolve()
        # A rename would bypass the file's write protection.
        if destination.exists() and not destination.stat().st_mode & _WRITE_BITS:
            raise InputError(f"{path} is read-only. Choose another name, or make it writable.")
        draft = destination.with_name(f".treeport-{secrets.token_hex(6)}.tmp")
        with _folders_for(destination):
            try:
                with draft.open("xb") as stream:
                    yield stream
                if destination.exists():
                    shutil.copymode(destination, draft)
                draft.replace(destination)
            finally:
                draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a file in a folder that is writable and has room."
        ) from error


@contextmanager
def _folders_for(file: Path) -> Iterator[None]:
    """Create the file's missing parent folders, and remove them again if they stay empty."""
    absent = [folder for folder in file.parents if not folder.exists()]
    try:
        if absent:
            file.parent.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for folder in absent:
                folder.rmdir()


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file in full before any of them replaces an old one."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(replacing(path))
            stream.write(content)
            stream.flush()
