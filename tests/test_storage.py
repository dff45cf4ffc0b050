import errno
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from darts_timevae import storage

STATE = {"text": "é", "nested": [{"array": np.arange(6.0).reshape(2, 3).T}], "none": None}


def with_header(**changes):
    data = storage.to_bytes(STATE)
    size = int.from_bytes(data[:8], "little")
    header = json.loads(json.loads(data[8 : 8 + size])["__metadata__"]["darts_timevae"])
    metadata = {"darts_timevae": json.dumps(header | changes)}
    return safetensors.numpy.save(safetensors.numpy.load(data), metadata)


def test_values_and_arrays_come_back():
    state = STATE | {"empty": np.zeros((0, 2)), "big": 2**100, "number": np.int8(3)}
    np.testing.assert_equal(storage.from_bytes(storage.to_bytes(state), "m"), state)


def test_a_component_may_be_named_like_a_reference():
    state = {"hierarchy": {"__tensor__": ["total"]}}
    assert storage.from_bytes(storage.to_bytes(state), "m") == state


def test_objects_are_refused_rather_than_pickled():
    with pytest.raises(TypeError, match="Cannot save"):
        storage.to_bytes({"code": print})


def test_every_cut_is_refused():
    data = storage.to_bytes(STATE)
    for size in range(len(data)):
        with pytest.raises(ValueError, match="cut short"):
            storage.from_bytes(data[:size], "m")


def test_no_flipped_bit_changes_what_is_read():
    data = storage.to_bytes(STATE)
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        try:  # A flip may lower the version, which says only whether the file can be read.
            assert storage.to_bytes(storage.from_bytes(bytes(flipped), "m")) == data
        except ValueError as error:
            assert str(error).startswith(("m is ", "m has "))  # noqa: PT017


@pytest.mark.parametrize(
    "data",
    [
        b"time,value\n1,2\n",
        pickle.dumps({}),
        safetensors.numpy.save({"weight": np.ones(2)}),
        (2**63).to_bytes(8, "little") + b"{}",
        (10**5).to_bytes(8, "little") + b'{"a":' + b"[" * 10**5,
        with_header(version="1"),
        storage.to_bytes(["no mapping"]),
        storage.to_bytes({"a": {"__tensor__": "absent"}}),
        storage.to_bytes({"a": np.zeros((0, 10**9))}),
    ],
    ids=["csv", "pickle", "weights", "long", "deep", "version", "list", "reference", "shape"],
)
def test_a_foreign_file_is_named(data, tmp_path):
    (path := tmp_path / "other").write_bytes(data)
    with pytest.raises(ValueError, match="other is not a darts_timevae model"):
        storage.from_bytes(storage.read(path), str(path))


def test_a_newer_file_asks_for_an_upgrade():
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        storage.from_bytes(with_header(version=99, checksum=None, state=None), "m")


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def write():
        with storage.atomic_path(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "model").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_write_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "model").touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    with storage.atomic_path(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_path_that_cannot_be_a_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="is a folder"), storage.atomic_path(tmp_path):
        pass
    with pytest.raises(FileNotFoundError, match="folder"), storage.atomic_path(tmp_path / "a/b"):
        pass


def test_a_read_only_file_is_kept(tmp_path):
    (path := tmp_path / "model").write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="model: it is read-only"), storage.atomic_path(path):
        pass
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_that_refuses_the_draft_is_reported_under_the_users_path(tmp_path, monkeypatch):
    def refuse(self, *args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system", str(self))

    for name in ("touch", "unlink"):
        monkeypatch.setattr(Path, name, refuse)
    with pytest.raises(OSError, match="Read-only") as caught, storage.atomic_path(tmp_path / "m"):
        pass
    assert caught.value.filename == str(tmp_path / "m")


def test_an_error_about_another_file_keeps_that_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), storage.atomic_path(tmp_path / "m"):
        (tmp_path / "absent").read_text()
