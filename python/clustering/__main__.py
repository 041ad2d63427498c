"""The `clustering` command."""

import signal
import sys

from ._native import run_command


def main() -> None:
    # The command finds the signal as a native program would.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    run_command(["clustering", *sys.argv[1:]])


if __name__ == "__main__":
    main()
