"""The ``stress-fusion`` command."""

import importlib
import pkgutil
import sys

import typer

from rosbag_tools import commands
from stress_fusion.errors import StressFusionError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _root() -> None:
    """What the driver is doing, why, and under how much stress, from a bag."""


for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}")
    if hasattr(_command, "register"):
        _command.register(app)


def main() -> None:
    """Run the command line. What the user can fix is a message, not a traceback."""
    try:
        app(prog_name="stress-fusion")
    except (StressFusionError, OSError) as error:
        sys.exit(f"Error: {error}")
