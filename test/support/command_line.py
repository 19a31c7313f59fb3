"""Running ``stress-fusion`` within the test's own process."""

from typer.testing import CliRunner

from rosbag_tools.commands.main import app


def run(*arguments):
    """A command's output. Its errors are raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output
