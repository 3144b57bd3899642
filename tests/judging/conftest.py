import pytest

import paribus
from tests.judging.world import answers, fair, save


@pytest.fixture
def world(server):
    """A mock server whose models answer by their names and whose judge is fair."""
    server.reply = fair
    return server


@pytest.fixture
def judge(world):
    def run(candidate=None, baseline=None, **options):
        candidate = answers("strong") if candidate is None else candidate
        baseline = answers("base") if baseline is None else baseline
        return paribus.judge(
            candidate, baseline=baseline, **{"judge": world.spec("judge")} | options
        )

    return run


@pytest.fixture
def command(world, cli, tmp_path):
    strong, base = (save(answers(m), tmp_path / f"{m}.jsonl") for m in ("strong", "base"))

    def run(*options, out="out.jsonl"):
        spec, out = world.spec("judge"), tmp_path / out
        return cli("judge", strong, "--baseline", base, "--judge", spec, "--out", out, *options)

    return run
