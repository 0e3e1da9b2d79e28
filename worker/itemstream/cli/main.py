"""Parse the command line, run the command's module, and turn failures into an exit status."""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from itemstream.cli.arguments import make_parser
from itemstream.cli.logs import start_logging
from itemstream.errors import ItemstreamError, RunError
from itemstream.settings import LogSettings


def main(arguments: Sequence[str] | None = None) -> int:
    start_logging(LogSettings("text"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # items need not suit the locale
    try:
        options = make_parser().parse_args(arguments)
        # Imported only now, so that each command waits for its own libraries alone.
        command = importlib.import_module(f"itemstream.cli.{options.command}")
        # Records come and go as lists without cycles, so frequent collections would find nothing.
        gc.freeze()
        gc.set_threshold(100_000)
        command.main(options)
        sys.stdout.flush()
    except ItemstreamError as error:
        return _report(error)
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python must not flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _report(RunError(str(error)))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _report(error: ItemstreamError) -> int:
    print("itemstream:", *str(error).split(), file=sys.stderr)
    return error.exit_status
