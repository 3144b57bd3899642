"""The `paribus` command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from paribus import __version__
from paribus.errors import CallsStoppedError, ParibusError

# Each lives in the module of its name, imported only when it runs.
COMMANDS = {
    "rank": "Rank models on judgments, with style held equal.",
    "compare": "Compare two models, and gate a release on the difference.",
    "eval": "Go from prompts to a leaderboard in one run.",
    "generate": "Answer prompts with a model.",
    "judge": "Have a model judge answers in pairs.",
    "audit": "Audit a judge, and try to game it.",
    "ablate": "Find out what few-shot examples teach.",
    "lab": "Try the instruments in worlds where the truth is known.",
    "store": "Inspect or prune the stored model calls.",
}

app = App(
    name="paribus",
    help="Is this evaluation score earned?",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"paribus.cli.{name}:{name}", name=name, help=summary, sort_key=position)
app.register_install_completion_command()


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return ParibusError.exit_status
    except ParibusError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        message = "Interrupted. Finished model calls are stored, so a rerun resumes."
        return _fail(message, CallsStoppedError.exit_status)
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _fail(message: str, status: int) -> int:
    from paribus.report.text import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return status


def main() -> NoReturn:
    # At Python's default, a seventh of a run of served calls goes on looking for cycles.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a name's letters.
    status = run(sys.argv[1:])
    gc.freeze()  # Spares the collections at exit, a tenth of a typical ranking.
    sys.exit(status)
