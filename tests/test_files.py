import errno
import gzip
import os

import pytest

from treeport import TreeportError, files, limits


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.c"
    path.write_text("old")
    return path


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), TreeportError)],
)
def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(old, fault, raised):
    def write():
        with files.replacing(old) as stream:
            stream.write(b"half")
            raise fault

    with pytest.raises(raised):
        write()
    assert {path.name: path.read_text() for path in old.parent.iterdir()} == {"model.c": "old"}


def test_no_file_of_a_pair_is_replaced_unless_both_can_be(old):
    old.with_suffix(".h").mkdir()
    with pytest.raises(TreeportError, match=r"Cannot write .*model\.h"):
        files.write_files({old: b"new", old.with_suffix(".h"): b"new"})
    assert old.read_text() == "old"


def test_a_link_and_the_mode_of_its_file_are_kept(old):
    old.chmod(0o640)
    (link := old.with_name("link.c")).symlink_to(old)
    files.write_files({link: b"new"})
    assert (link.is_symlink(), old.read_text(), old.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_a_file_past_the_limit_is_refused_compressed_or_not(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.Limit(1000, "bytes"))
    for content in (bytes(1001), gzip.compress(bytes(1001))):
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(TreeportError, match="more than 1,000 bytes"):
            files.read_bytes(tmp_path / "m")


def test_a_compressed_file_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "m.gz").write_bytes(gzip.compress(os.urandom(999))[:500])
    with pytest.raises(TreeportError, match="Cannot decompress"):
        files.read_bytes(tmp_path / "m.gz")


def test_a_read_only_file_is_not_replaced(old):
    old.chmod(0o444)
    with pytest.raises(TreeportError, match="read-only"):
        files.write_files({old: b"new"})
    assert old.read_text() == "old"


def test_new_folders_are_kept_only_if_the_files_are_written(old, tmp_path):
    new = tmp_path / "a" / "b" / "model.c"
    with pytest.raises(TreeportError, match="Not a directory"):
        files.write_files({new: b"new", old / "model.h": b"new"})
    assert list(tmp_path.iterdir()) == [old]
    files.write_files({new: b"new"})
    assert new.read_text() == "new"
