"""SIGINT and SIGTERM, which both act as one Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

# Python discards an exception raised in a finaliser, so samplers also poll this event.
signal_received = threading.Event()


def set_signal_handler(handler: Callable[..., None] | signal.Handlers = signal.SIG_IGN) -> None:
    """Handle both signals with `handler`, or by default ignore them."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)


def raise_interrupt(*_: object) -> NoReturn:
    """Raise KeyboardInterrupt once: a second signal must not interrupt the final checkpoints."""
    set_signal_handler(signal.SIG_IGN)
    signal_received.set()
    sys.unraisablehook = lambda _: None  # a discarded exception would print a traceback
    raise KeyboardInterrupt
