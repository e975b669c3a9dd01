"""The `carotidmap` command. Each subcommand imports what it needs only once it has been chosen."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from carotidmap.cli.arguments import parse
from carotidmap.core.errors import InputError

DONE, FAILED, BAD_INPUT = 0, 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Do what the arguments say and return the exit status. Only a fault of the program shows a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(sys.argv[1:] if arguments is None else arguments)
    # Work is spread over the cores by scan. OpenBLAS's own threads would only spin beside ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if options.command in ("run", "check"):  # they make few cycles, and searching for them costs 0.3 s
        gc.set_threshold(500_000)  # more objects than the imports make
        sys.setswitchinterval(0.0003)  # or a thread back from a kernel waits 5 ms for one that runs Python
        atexit.register(gc.freeze)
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
