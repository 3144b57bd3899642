"""What a whole `ablate` command costs beyond the engine's own time, and its peak memory.

    python benchmarks/fewshot_overhead.py TRAIN TEST --model hf:NAME [any other ablate flags]

The command runs in this process with an empty call store. Time inside the engine's `run` is
clocked apart. Loading the model and its self-check come first, and count for neither.
"""

import os
import resource
import sys
import tempfile
import time
from contextlib import redirect_stdout
from unittest.mock import patch

from paribus.models.load import load_backend
from paribus.models.protocol import Score
from paribus.models.wrapper import Wrapper


class Clocked(Wrapper):
    seconds, prompts = 0.0, 0

    def run(self, requests):
        replies = self.inner.run(requests)
        while True:
            started = time.perf_counter()
            reply = next(replies, None)
            self.seconds += time.perf_counter() - started
            if reply is None:
                return
            self.prompts += 1
            yield reply


def main(arguments):
    started = time.perf_counter()
    model = Clocked(load_backend(arguments[arguments.index("--model") + 1]))
    list(model.inner.run([Score("It was a fine day", (" good", " bad"))]))
    loaded = time.perf_counter()

    # Imported on the clock, as the command would import them.
    from paribus.cli.main import run

    with patch("paribus.api.calls.load_backend", return_value=model), redirect_stdout(sys.stderr):
        status = run(["ablate", *arguments])
    whole = time.perf_counter() - loaded
    print(
        f"{model.prompts:,} prompts: loading {loaded - started:.1f} s, "
        f"engine {model.seconds:.1f} s, command {whole:.1f} s ({whole / model.seconds - 1:+.1%}), "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"
    )
    return status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["PARIBUS_CACHE"]:
        sys.exit(main(sys.argv[1:]))
