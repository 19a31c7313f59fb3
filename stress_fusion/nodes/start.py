"""Where the scripts enter. It imports little, so that an early Ctrl-C finds a handler."""

import os
import signal


def run(node_class: str, name: str) -> None:
    """Run the node ``module:Class`` until it ends or is signalled."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    from stress_fusion.nodes import process

    process.run(node_class, name)


def plan() -> None:
    """Run a launch's first step. Ctrl-C kills it, which the launch sees in its status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from stress_fusion.nodes import process

    process.plan()
