"""Local models, through the same commands."""

import polars as pl

import paribus
from tests.hf import tiny
from tests.judging.world import answers, prompts

OBVIOUS = [
    ("What is the capital of France?", "Paris is the capital of France.", "Bananas are yellow."),
    ("Name a fruit.", "An apple.", "A hammer."),
    ("Who wrote Hamlet?", "William Shakespeare wrote it.", "I do not know."),
]


def test_new_weights_in_the_same_folder_give_new_answers(tmp_path):
    def generate(seed):
        folder = tiny.save(tmp_path / "model", seed=seed, initializer_range=0.3)
        return paribus.generate(prompts(3), model=f"hf:{folder}", max_tokens=8)

    first, again, retrained = generate(0), generate(0), generate(1)
    calls = [next(iter(r.settings["usage"].values()))["calls"] for r in (first, again, retrained)]
    assert calls == [3, 0, 3]
    assert first.table["answer"].equals(again.table["answer"])
    assert not first.table["answer"].equals(retrained.table["answer"])


def test_a_chat_model_that_opens_with_no_label_is_asked_for_text(tmp_path):
    judge = f"hf:{tiny.save(tmp_path / 'model', chat_template=tiny.CHAT)}"
    result = paribus.judge(
        answers("weak", 2), baseline=answers("base", 2), judge=judge, max_tokens=4
    )
    assert result.table.select("verdicts", "score").unique().rows() == [("text", None)]
    assert not result.complete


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
