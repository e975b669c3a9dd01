"""The `carotidmap` command. Each subcommand imports what it needs only once it has been chosen."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from carotidmap.cli.arguments import parse
from carotidmap.core.errors import InputError

DONE, FAILED, BAD_INPUT = 0, 1, 2


def program() -> NoReturn:
    """`main`, in a process of its own, which it can then tune and end as it likes."""
    # Work is spread over the cores by scan. OpenBLAS's own threads would only spin beside ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:2] not in (["run"], ["check"]):
        sys.exit(main())
    gc.set_threshold(500_000)  # more than the imports make; these commands make few cycles, and save 0.3 s
    sys.setswitchinterval(0.0003)  # or a thread back from a kernel waits 5 ms for one that runs Python
    import_module("carotidmap.core.forking").allow()
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # first, so that it runs after every library's own
    statuses.append(main())
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Without taking every module apart, if the command came to its end."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def main(arguments: Sequence[str] | None = None) -> int:
    """Do what the arguments say and return the exit status. Only a fault of the program shows a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(sys.argv[1:] if arguments is None else arguments)
    try:
        return import_module(f"carotidmap.cli.{options.command}").main(options) or DONE
    except InputError as error:
        return fail(*str(error).splitlines(), status=BAD_INPUT)
    except KeyboardInterrupt:
        return fail("interrupted")
    except MemoryError:
        return fail("there is not enough memory")
    except OSError as error:
        return fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))


def fail(*lines: str, status: int = FAILED) -> int:
    for line in lines:
        print(f"carotidmap: {line}", file=sys.stderr)
    return status
