import errno

import pytest

from gibbscal import StorageError
from gibbscal._utils.atomic_write import write_atomically


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "file").write_text("old")
    return path


def test_write_atomically_through_symlink_keeps_link_and_mode(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    with write_atomically(link, sync=True) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


def test_write_atomically_on_failure_leaves_only_old_file(path):
    with pytest.raises(StorageError, match="No space"), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise OSError(errno.ENOSPC, "full")
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_write_atomically_refuses_protected_file_and_directory(path):
    path.chmod(0o444)
    for target, message in ((path, "write-protected"), (path.parent, "not a file")):
        with pytest.raises(StorageError, match=message), write_atomically(target):
            pytest.fail("the block ran")
