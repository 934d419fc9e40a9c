"""Runs SciPy's long routines in another process, since nothing else can interrupt them."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from planning.budget import Budget

# It imports only what a call needs, so it starts in a fraction of a second.
_SERVE = """
import os, pickle, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)

def end_with(parent):
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)

threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
while sys.stdin.buffer.peek(1):
    call = pickle.load(sys.stdin.buffer)
    try:
        reply = call(), None
    except Exception as error:
        reply = None, error
    pickle.dump(reply, replies)
    replies.flush()
"""


class Worker:
    """A process that is started on first use, and lasts until `close`."""

    def __init__(self) -> None:
        self._process: Any = None

    def run(self, call: Callable[[], Any], budget: Budget) -> Any:
        """The result of a picklable call, or None if the budget runs out first."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,
            )
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(self._ask, call)
            try:
                while wait([reply], 0.01).not_done:
                    if budget.poll():
                        return None
            finally:
                if not reply.done():
                    self._process.kill()
        try:
            result, error = reply.result()
        except (EOFError, OSError, pickle.UnpicklingError):
            raise MemoryError("the solver's process was ended, probably for its memory") from None
        if error is not None:
            raise error
        return result

    def _ask(self, call: Callable[[], Any]) -> Any:
        pickle.dump(call, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None
