import re
from pathlib import Path

from rule_model import write_rule_model
from short_drive import write_drive

from stress_fusion.model import folder

PAGE = Path(__file__).parents[2] / "docs" / "python-api.md"


def test_the_documented_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(folder, "DEFAULT_MODEL", write_rule_model(tmp_path / "model").folder)
    monkeypatch.chdir(tmp_path)
    write_drive(tmp_path / "drive")
    printed = []
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(example, {})
        printed.append(capsys.readouterr().out)
    stepped, read, cut = printed
    assert stepped.startswith("goal left_turn 5.3")
    assert read.startswith("top speed 6 m/s\n5.333 14.333 left_turn")
    assert (tmp_path / cut.strip() / "labels.csv").is_file()
