import pytest

from rosbag_tools.files import atomic_folder, read_text, write_text
from stress_fusion.errors import StressFusionError


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "new/a.txt"
    write_text(path, "first")
    with pytest.raises(StressFusionError, match="exists already"):
        write_text(path, "second")
    assert read_text(path) == "first"
    write_text(path, "third", overwrite=True)
    assert (read_text(path), list(path.parent.iterdir())) == ("third", [path])


def test_an_interrupted_folder_leaves_the_old_one(tmp_path):
    (tmp_path / "out").mkdir()
    with atomic_folder(tmp_path / "out") as draft:
        (draft / "old").touch()
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out", overwrite=True) as draft:
        (draft / "new").touch()
        raise KeyboardInterrupt
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["old", "out"]


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("µS", encoding="utf-16")
    with pytest.raises(StressFusionError, match="Save it as UTF-8"):
        read_text(tmp_path / "a.csv")
