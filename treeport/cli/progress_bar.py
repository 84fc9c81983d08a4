"""Progress bars on standard error, shown only on a terminal."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Any

from treeport.progress import tracked_by

# Work that ends sooner than this shows no bar.
_DELAY_SECONDS = 0.5


@contextmanager
def progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    bars = _Bars()
    try:
        with tracked_by(bars.track):
            yield
    finally:
        bars.hide()


class _Bars:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._progress = Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._timer = threading.Timer(_DELAY_SECONDS, self._progress.start)

    def track(self, items: Iterable[Any], description: str) -> Iterator[Any]:
        if not self._progress.tasks:
            self._timer = threading.Timer(_DELAY_SECONDS, self._progress.start)
            self._timer.start()
        total = len(items) if isinstance(items, Sized) else None
        task = self._progress.add_task(description, total=total)
        try:
            for item in items:
                yield item
                self._progress.advance(task)
        finally:
            self._progress.remove_task(task)
            if not self._progress.tasks:
                self.hide()

    def hide(self) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._progress.live.is_started:
            self._progress.stop()
