"""A node as a process: its memory settings, its signals and its exit status."""

import ctypes
import os
import platform
import signal
import sys
import time
from pkgutil import resolve_name
from threading import Event, Thread
from typing import NoReturn

from stress_fusion.errors import StressFusionError

USER_ERROR = 2
"""The exit status that tells the launch files that a restart would not help."""
GRACE_S = 4.5
"""How long a signalled node may take to end in good order. Launch gives it five seconds."""

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GLIBC_THRESHOLDS = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 256 << 20),
    "MALLOC_MMAP_THRESHOLD_": (-3, 32 << 20),
}


def run(node_class: str, name: str) -> NoReturn:
    """Run the node ``module:Class`` until it ends or is signalled.

    The class is built from its name, and has ``prepare()`` and ``serve(stopping)``.
    """
    keep_large_buffers()
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    status = 0
    try:
        _serve(node_class, name)
    except (StressFusionError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        status = USER_ERROR
    except ModuleNotFoundError as error:
        print(f"Error: {_advice(name, error.name or '')}", file=sys.stderr)
        status = USER_ERROR
    sys.stdout.flush()
    sys.stderr.flush()
    # A normal exit would wait for a worker, which may be minutes into exporting a backbone.
    os._exit(status)


def plan() -> None:
    """Run a launch's first step, which is where a forgotten environment shows."""
    try:
        resolve_name("stress_fusion.nodes.plan:main")()
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {_advice('The launch', error.name or '')}")


def keep_large_buffers() -> None:
    """Stop glibc from giving each image's buffer back to the kernel, to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        for variable, (option, size) in _GLIBC_THRESHOLDS.items():
            if variable not in os.environ:
                ctypes.CDLL(None).mallopt(option, size)


def _serve(node_class: str, name: str) -> None:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    # rclpy's own handlers end the context at once, under the feet of whatever is publishing.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = resolve_name(node_class)(name)
        node.prepare()
        stopping = Event()
        for number in _SIGNALS:
            signal.signal(number, lambda *_: Thread(target=_stop, args=[stopping]).start())
        node.serve(stopping)
        node.destroy_node()
    finally:
        rclpy.try_shutdown()


def _stop(stopping: Event) -> None:
    """On a thread, because a handler that set the event could interrupt the holder of its lock."""
    stopping.set()
    time.sleep(GRACE_S)
    os._exit(0)


def _advice(name: str, module: str) -> str:
    if module == "message_filters":
        return f"{name} needs the ROS package message_filters. Install it, or use composed:=true."
    return (
        f"{name} needs {module}, which {sys.executable} cannot import. Source ROS, and activate "
        "the Python environment in which stress_fusion's requirements are installed."
    )
