"""`treeport` and `python -m treeport`."""

import signal
import sys
from types import FrameType


def run() -> None:
    """Run the command. From the first import on, Ctrl-C ends it without a traceback."""
    interruptions = []

    def interrupt(number: int, _: FrameType | None) -> None:
        interruptions.append(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from treeport.cli.main import main

        main(prog_name="treeport")
    except (KeyboardInterrupt, Exception):
        # A library that is interrupted while it loads may raise any error of its own.
        if not interruptions:
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        # Nothing is left to do but to clear up.
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    run()
