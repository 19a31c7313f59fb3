import signal
import subprocess
import sys
from pathlib import Path

import pytest

INTERRUPTED_WHILE_IMPORTING = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, details: event == "import"
    and details[0] == "stress_fusion.errors"
    and signal.raise_signal(signal.SIGINT)
)
runpy.run_path(sys.argv.pop())
"""


@pytest.mark.parametrize(("script", "status"), [("fusion", 0), ("plan", -signal.SIGINT)])
def test_ctrl_c_during_the_first_imports_prints_nothing(script, status):
    path = Path(__file__).parents[3] / "scripts" / script
    command = [sys.executable, "-c", INTERRUPTED_WHILE_IMPORTING, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (status, "")
