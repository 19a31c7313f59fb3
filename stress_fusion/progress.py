"""The terminal, and a progress bar for any long loop in the commands that ask for one."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, ProgressColumn

Item = TypeVar("Item")

PATIENCE_S = 1.0
_terminal: ContextVar["_Terminal | None"] = ContextVar("terminal", default=None)


def plain_console(*, wrap: bool = False) -> "Console":
    """Prints people's names and paths as they are. Unless `wrap`, it never breaks a line."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=not wrap)


def progress_bars(console: "Console", *extra_columns: "ProgressColumn") -> "Progress":
    """Bars that vanish at the end, and stay out of a log file."""
    from rich.progress import Progress

    columns = (*Progress.get_default_columns(), *extra_columns)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


class _Terminal(ExitStack):
    """Has room for one bar. Closing it removes that, even if its loop was left by an error."""

    is_taken = False

    def track(self, items: Iterator[Item], description: str, total: int) -> Iterator[Item]:
        done, due_s = 0, time.monotonic() + PATIENCE_S
        for item in items:
            yield item
            done += 1
            if not self.is_taken and time.monotonic() > due_s:
                break
        else:
            return
        bar = progress_bars(plain_console())
        self.is_taken = True
        try:
            yield from self.enter_context(bar).track(items, total or None, done, None, description)
        finally:
            self.is_taken = False
            self.close()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Within this, and in this thread, `tracked` may draw on the terminal."""
    with _Terminal() as terminal:
        token = _terminal.set(terminal)
        try:
            yield
        finally:
            _terminal.reset(token)


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """The items, with a bar once they have taken a second. Of nested loops, one has it."""
    if terminal := _terminal.get():
        return terminal.track(iter(items), description, total or length_hint(items))
    return items
