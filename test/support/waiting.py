"""Starting a second run while a lock is held."""

from concurrent.futures import ThreadPoolExecutor, wait


def started_and_waiting(caplog, function):
    """The future of a call in another thread, once it has said that it waits for a lock."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function)
    pool.shutdown(wait=False)
    while "Waiting for another run" not in caplog.text:
        assert not wait([future], 0.05).done, f"It did not wait: {future.result()}"
    return future
