"""The other side of `Apart`: one call, under limits that hold even if the worker dies."""

import pickle
import resource
import signal
import sys
from contextlib import suppress

from worker.workspace.folders import FileProblem

MOST_MEMORY_BYTES = 1_500_000_000


def main() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
    # macOS has no such limit.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        answer = pickle.dumps((function(*arguments), None))
    except MemoryError:
        answer = pickle.dumps((None, FileProblem("reading it takes too much memory")))
    except Exception as error:
        answer = pickle.dumps((None, error))
    answers.write(answer)
    answers.flush()


if __name__ == "__main__":
    main()
