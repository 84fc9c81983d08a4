"""Share a batch among threads. Compiled code releases the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def run_in_threads(work: Callable[[int], None], jobs: range, threads: int | None) -> None:
    """Run the jobs on this thread and on temporary ones, so that a later fork is safe."""
    waiting = iter(jobs)

    def take_jobs() -> None:
        try:
            for job in waiting:
                work(job)
        finally:
            # Drain the queue, so that an error or Ctrl-C stops the other threads.
            for _ in waiting:
                pass

    helpers = min(threads or _processors(), len(jobs)) - 1 if len(jobs) > 1 else 0
    if not helpers:
        take_jobs()
        return
    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(take_jobs) for _ in range(helpers)]
        take_jobs()
        for future in futures:
            future.result()


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
