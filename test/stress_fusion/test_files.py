import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stress_fusion.errors import StressFusionError
from stress_fusion.files import atomic_write, locked, read_text, write_text


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "new/a.txt"
    write_text(path, "first")
    with pytest.raises(StressFusionError, match="exists already"):
        write_text(path, "second")
    assert read_text(path) == "first"
    write_text(path, "third", overwrite=True)
    assert (read_text(path), list(path.parent.iterdir())) == ("third", [path])


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as draft:
        (draft / "half").mkdir(parents=True)
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == ["out"]
    with atomic_write(tmp_path / "out") as draft:
        (draft / "whole").mkdir(parents=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "whole"]


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("µS", encoding="utf-16")
    with pytest.raises(StressFusionError, match="Save it as UTF-8"):
        read_text(tmp_path / "a.csv")


HOLDER = """
import pathlib, sys, time
from stress_fusion.files import atomic_write
with atomic_write(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    time.sleep(60)
"""


def test_the_next_write_clears_what_a_killed_process_left_but_not_a_live_one(tmp_path):
    command = [sys.executable, "-c", HOLDER, tmp_path / "a.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        write_text(tmp_path / "b.txt", "whole")
        assert [path.read_text() for path in tmp_path.rglob("a.txt")] == ["half"]
        holder.kill()
    write_text(tmp_path / "c.txt", "whole")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["b.txt", "c.txt"]


def count_up(path):
    for _ in range(50):
        with locked(path):
            path.write_text(str(int(path.read_text()) + 1))


def test_a_lock_lets_one_thread_in_at_a_time(tmp_path):
    (tmp_path / "count").write_text("0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, [tmp_path / "count"] * 4))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("count", "200")]


def test_a_lock_in_a_deleted_working_folder_fails(tmp_path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with pytest.raises(FileNotFoundError), locked(Path("out/file")):
        pass
