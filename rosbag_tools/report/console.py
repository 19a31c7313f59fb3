"""The terminal, as every command writes to it."""

from rich.console import Console
from rich.progress import Progress, ProgressColumn


def plain_console(*, wrap: bool = False) -> Console:
    """Prints people's names and paths as they are. Unless `wrap`, it never breaks a line."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=not wrap)


def progress_bars(console: Console, *extra_columns: ProgressColumn) -> Progress:
    """Bars that vanish at the end, and stay out of a log file."""
    columns = (*Progress.get_default_columns(), *extra_columns)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
