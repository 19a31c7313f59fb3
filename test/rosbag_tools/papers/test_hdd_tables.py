import pytest
from command_line import run
from hdd_sessions import write_sessions
from waiting import started_and_waiting

from stress_fusion.errors import StressFusionError
from stress_fusion.files import locked

SMALL = ["--row=Sensors", "--size=small", "--set=training.steps=30", "--workers=1"]


@pytest.fixture
def command(tmp_path):
    hdd = write_sessions(tmp_path / "hdd")
    split = hdd / "split.json"
    return ["hdd-tables", hdd, "--split-file", split, "--out", tmp_path / "out", *SMALL]


def test_the_tables_take_the_arrays_and_a_rerun_trains_nothing(command, tmp_path):
    assert "Exported goal" in run(*command)
    lines = (tmp_path / "out" / "tables.md").read_text().splitlines()
    header, _, random, sensors = (line.strip("| ").split(" | ") for line in lines[-4:])
    assert header[:4] == ["Models", "right turn", "left turn", "intersection passing"]
    assert random == ["Random", "25.00", "25.00", *["-"] * 9, "25.00"]
    assert sensors[0] == "Sensors" and float(sensors[-1]) > 90
    assert "Exported" not in run(*command)


def test_tables_with_notes_of_the_users_are_not_replaced(command, tmp_path):
    run(*command)
    path = tmp_path / "out" / "tables.md"
    for text in (path.read_text() + "\nMy notes.\n", "| My | table |\n"):
        path.write_text(text)
        with pytest.raises(StressFusionError, match="not ours"):
            run(*command)
        assert path.read_text() == text


def test_torchrun_is_refused_before_the_processes_wait_for_each_other(command, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "1")
    with pytest.raises(StressFusionError, match="one process"):
        run(*command)


def test_simulated_tables_wait_for_another_run(tmp_path, caplog):
    command = ["hdd-tables", "--out", tmp_path, "--drives=4", "--duration=40", *SMALL]
    with locked(tmp_path / "models"):
        second = started_and_waiting(caplog, lambda: run(*command))
        assert not any(tmp_path.glob("[!.]*"))
    assert "Simulated drives, not HDD" in second.result()
    assert not any(tmp_path.rglob(".*"))
