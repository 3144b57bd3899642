"""Local models, through the same commands."""

import polars as pl

import paribus
from tests.hf import tiny
from tests.judging.world import prompts

OBVIOUS = [
    ("What is the capital of France?", "Paris is the capital of France.", "Bananas are yellow."),
    ("Name a fruit.", "An apple.", "A hammer."),
    ("Who wrote Hamlet?", "William Shakespeare wrote it.", "I do not know."),
]


def test_new_weights_in_the_same_folder_give_new_answers(tmp_path):
    def answers(seed):
        folder = tiny.save(tmp_path / "model", seed=seed, initializer_range=0.3)
        return paribus.generate(prompts(3), model=f"hf:{folder}", max_tokens=8)

    first, again, retrained = answers(0), answers(0), answers(1)
    calls = [next(iter(r.settings["usage"].values()))["calls"] for r in (first, again, retrained)]
    assert calls == [3, 0, 3]
    assert first.table["answer"].equals(again.table["answer"])
    assert not first.table["answer"].equals(retrained.table["answer"])


def test_a_real_judge_follows_the_built_in_prompt():
    right, wrong = (
        pl.DataFrame(
            [(row[0], name, row[at]) for row in OBVIOUS],
            ["prompt", "model", "answer"],
            orient="row",
        )
        for at, name in ((1, "right"), (2, "wrong"))
    )
    table = paribus.judge(right, baseline=wrong, judge="hf:google/flan-t5-base").table
    assert table.group_by("prompt").agg(pl.col("score").mean())["score"].min() > 0.55
