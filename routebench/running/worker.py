"""The worker process, and the guardian that makes sure it leaves nothing behind.

The guardian holds one end of a pipe to the run. When that closes, because the run wants the
worker stopped or was itself killed, it kills the worker's process group and removes its scratch
folder. It does the same when the worker dies.
"""

import ctypes
import logging
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from routebench.common.files import draft_name, remove_abandoned_drafts

_SIGNAL_ON_PARENTS_DEATH = 1


class _Relay(logging.Handler):
    """Hands notes to the run, whose logging decides whether they are shown."""

    def __init__(self, channel: Connection) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send(record.getMessage())


def guard(channel: int, lifeline: int, stop_file: int) -> None:
    remove_abandoned_drafts(Path(tempfile.gettempdir()))  # Of guardians that were killed too.
    scratch = str(Path(tempfile.gettempdir(), draft_name()))
    Path(scratch).mkdir(0o700)
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        os.close(lifeline)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_SIGNAL_ON_PARENTS_DEATH, signal.SIGKILL)
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
            serve(Connection(channel), stop_file)
        os._exit(0)
    os.setpgid(worker, worker)
    os.close(channel)

    def kill_group(*_: object) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)

    def watch_lifeline() -> None:
        os.read(lifeline, 1)
        kill_group()

    signal.signal(signal.SIGTERM, kill_group)
    threading.Thread(target=watch_lifeline, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    kill_group()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(code if code >= 0 else 128 - code)


def serve(channel: Connection, stop_file: int) -> None:
    received = time.perf_counter()
    # Imported after the fork, so that the guardian stays small and has no threads.
    from routebench.common.errors import Skip, describe
    from routebench.running.task import Done, Stage, perform
    from routebench.solver.stopping import watch
    from routebench.solver.tracing import Tracer

    watch(stop_file)
    compiling = logging.getLogger("routebench.kernels.compiling")
    compiling.handlers, compiling.propagate = [_Relay(channel)], False
    compiling.setLevel(logging.INFO)
    with suppress(OSError):  # When memory runs out, Linux should end the worker and not the run.
        Path("/proc/self/oom_score_adj").write_text("1000")
    starting, tracer, for_good = time.perf_counter() - received, None, ExitStack()
    stream = for_good.enter_context(open(channel.fileno(), "rb", closefd=False))  # noqa: SIM115
    while True:
        traced, own_file, message, arrays = pickle.load(stream)
        received, starting = time.perf_counter() - starting, 0.0
        if traced and tracer is None:
            tracer = Tracer(tempfile.gettempdir(), *own_file)
            for_good.enter_context(tracer.watching())
        try:
            # Dask's arrive read-only, and for those numba would compile anew, against the clock.
            writable = (bytearray(each) if isinstance(each, bytes) else each for each in arrays)
            task = pickle.loads(message, buffers=writable)
        except Exception as error:
            channel.send(Skip(f"a worker could not load it: {describe(error)}"))
            continue
        if tracer:
            tracer.note_parameters(task.spec.solver.parameters())
        outcome = perform(task, received, channel.send)
        sys.stdout.flush()
        if tracer and isinstance(outcome, Done):
            channel.send(Stage.LOADING)  # Hashing a large model is not held to the solver's limit.
            outcome = replace(outcome, usage=tracer.usage())
        channel.send(outcome)


if __name__ == "__main__":
    guard(*map(int, sys.argv[1:]))
