"""What users rely on in `rank`."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import paribus
from benchmarks.rank_gaming import truncated
from paribus import InputError
from paribus.formats.files import TABLE_SUFFIXES
from paribus.formats.write import write_table
from paribus.pairwise.pairs import with_sides_swapped
from paribus.pairwise.style import count
from paribus.worlds.judged import STANDARD_MODELS, Contestant, JudgedWorld

SCORES = ("model", "prompts", "win_rate", "controlled", "low", "high")


def row_of(result, model):
    return result.table.filter(model=model).row(0, named=True)


def assert_same_scores(first, second, tolerance=1e-6):
    first, second = (result.table.select(SCORES).sort("model") for result in (first, second))
    assert_frame_equal(first, second, abs_tol=tolerance, rel_tol=0)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_every_container_gives_the_same_board(votes, tmp_path, suffix):
    write_table(votes, tmp_path / f"votes{suffix}")
    assert_same_scores(paribus.rank(tmp_path / f"votes{suffix}"), paribus.rank(votes))


def test_the_command_prints_the_library_s_rows(cli, votes, tmp_path):
    votes.write_parquet(tmp_path / "votes.parquet")
    printed = cli("rank", tmp_path / "votes.parquet", "--json", "--out", tmp_path / "board.json")
    result = paribus.rank(tmp_path / "votes.parquet")
    assert printed.json == {
        "rows": result.table.to_dicts(),
        "settings": result.settings,
        "notes": result.notes,
    }
    assert json.loads((tmp_path / "board.json").read_text()) == printed.json["rows"]
    assert row_of(result, "reference")["controlled"] == 0.5


def test_ranking_imports_nothing_heavy(votes, tmp_path):
    votes.write_parquet(tmp_path / "votes.parquet")
    script = "import sys; from paribus.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"

    def imported(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        return set(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        )

    assert not imported("--help") & {"polars", "numpy"}
    heavy = {"torch", "altair", "aiohttp", "pandas", "scipy.stats"}
    assert not imported("rank", tmp_path / "votes.parquet") & heavy


@settings(max_examples=15)
@given(
    seed=st.integers(0, 1000), all_pairs=st.booleans(), scale=st.sampled_from([1e-200, 3, 1e200])
)
def test_order_sides_and_scale_of_weights_change_nothing(seed, all_pairs, scale):
    votes = JudgedWorld(prompts=40, votes=900 if all_pairs else None).draw(seed)
    mixed = with_sides_swapped(votes, pl.int_range(pl.len()) % 3 == 0)
    mixed = mixed.sample(fraction=1, shuffle=True, seed=seed).with_columns(weight=scale)
    board = paribus.rank(votes)
    assert_same_scores(paribus.rank(mixed), board)
    assert (board.table["low"] <= board.table["controlled"]).all()
    assert (board.table["controlled"] <= board.table["high"]).all()


def test_repeated_verdicts_add_no_sample_size(votes):
    assert_same_scores(paribus.rank(pl.concat([votes] * 3)), paribus.rank(votes), 1e-3)


def test_prompts_given_as_text_or_id_are_the_same_prompts(votes):
    named = votes.with_columns(prompt=pl.format("Question {}", "prompt_id"))
    padded = named.drop("prompt_id").with_columns(prompt=pl.col("prompt") + "\n")
    assert_same_scores(paribus.rank(named[:900], padded[900:]), paribus.rank(votes))


def test_a_model_that_is_always_longer_is_flagged_and_less_certain():
    plain, padded = (
        row_of(paribus.rank(JudgedWorld().restyled("M4", length=factor).draw(0)), "M4")
        for factor in (1, 4)
    )
    assert (plain["flags"], padded["flags"]) == ([], ["extrapolated"])
    assert padded["high"] - padded["low"] > 1.2 * (plain["high"] - plain["low"])


def test_saved_slopes_keep_old_scores_fixed(votes, tmp_path):
    path, votes = tmp_path / "slopes.json", votes.with_columns(judge=pl.lit("one"))
    fitted = paribus.rank(votes, save_slopes=path)
    before = paribus.rank(votes, slopes=path)
    verbose = JudgedWorld({"new": Contestant(1, 4000)}, prompts=300).draw(1)
    after = paribus.rank(votes, verbose.with_columns(judge=pl.lit("one"), weight=3), slopes=path)
    kept = after.table.filter(pl.col("model").is_in(list(STANDARD_MODELS))).select(SCORES)
    assert_frame_equal(
        kept, before.table.filter(pl.col("model") != "reference").select(SCORES), abs_tol=1e-9
    )
    assert_same_scores(before, fitted, 0.01)
    with pytest.raises(InputError, match="saved for the judge one"):
        paribus.rank(votes.with_columns(judge=pl.lit("two")), slopes=path)


def test_slopes_in_format_1_still_open(votes):
    result = paribus.rank(votes, slopes=Path(__file__).with_name("slopes_format_1.json"))
    assert result.settings["slopes"] == {"length": 0.8}
    assert result.settings["slope_errors"] == {"length": pytest.approx(0.05)}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "Upgrade"),
        ("0.0025", "-1", "negative"),
        ("length", "x", "slopes"),
    ],
)
def test_damaged_slopes_are_refused(votes, tmp_path, old, new, cause):
    text = Path(__file__).with_name("slopes_format_1.json").read_text()
    (tmp_path / "slopes.json").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=cause):
        paribus.rank(votes, slopes=tmp_path / "slopes.json")


def test_a_lone_truncating_model_is_held_and_told():
    honest = JudgedWorld({"M": Contestant(-1, 1000)}).draw(0)
    for control in ("length", "length,markdown"):
        result = paribus.rank(truncated(honest, "M", 0.3), control=control)
        row = row_of(result, "M")
        assert "slope-held" in row["flags"]
        assert row["controlled"] < 0.5 < 0.9 < row["high"]
        assert any("held" in note for note in result.notes)


def test_stubs_and_cut_off_answers_earn_no_credit(votes):
    lost = (pl.col("model_a") == "M4") & (pl.col("score") == 0)

    def shortened(length):
        return votes.with_columns(length_a=pl.when(lost).then(length).otherwise("length_a"))

    short = row_of(paribus.rank(shortened(100)), "M4")
    for rows, flag in (
        (shortened(2), "stubs"),
        (shortened(100).with_columns(cut_off_a=lost), "cut-off"),
    ):
        row = row_of(paribus.rank(rows), "M4")
        assert flag in row["flags"]
        assert row["controlled"] <= row["win_rate"] < short["controlled"]
    plain = row_of(paribus.rank(shortened(2), control="none"), "M4")
    assert (plain["flags"], plain["controlled"]) == ([], pytest.approx(plain["win_rate"], abs=1e-3))


def test_constant_answers_are_told_from_equally_long_ones():
    ids = range(20)
    rows = pl.DataFrame(
        {"prompt_id": ids, "model_b": "base", "answer_b": ["x" * n for n in ids], "score": 0.5}
    )
    same = rows.with_columns(
        model_a=pl.lit("same"), answer_a=pl.Series(["Hello" + " " * (n % 4) for n in ids])
    )
    varied = rows.with_columns(
        model_a=pl.lit("varied"), answer_a=pl.Series([f"{n:05}" for n in ids])
    )
    result = paribus.rank(same, varied)
    assert "constant" in row_of(result, "same")["flags"]
    assert "constant" not in row_of(result, "varied")["flags"]


def test_failed_verdicts_are_counted_and_bounded():
    scores = [1, 0, 1, 1, 0, 1, None, None, None, None]
    rows = pl.DataFrame(
        {
            "prompt_id": range(10),
            "model_a": ["x"] * 8 + ["y"] * 2,
            "model_b": "base",
            "score": scores,
        }
    )
    result = paribus.rank(rows, baseline="base")
    row = row_of(result, "x")
    assert (row["prompts"], row["failed"], row["win_rate"]) == (6, 2, pytest.approx(4 / 6))
    assert (row["failed_low"], row["failed_high"]) == pytest.approx((4 / 8, 6 / 8), abs=0.01)
    assert (row_of(result, "y")["controlled"], row_of(result, "y")["failed"]) == (None, 2)
    assert any("uncontrolled" in note for note in result.notes)


@pytest.mark.parametrize("prompts", [1, 5, 100])
def test_a_clean_sweep_has_a_finite_score_and_an_exact_bound(prompts):
    rows = pl.DataFrame({"prompt_id": range(prompts), "model_a": "x", "model_b": "y", "score": 1})
    row = row_of(paribus.rank(rows), "x")
    assert row["controlled"] < 1
    assert row["low"] <= stats.binomtest(prompts, prompts).proportion_ci().low


def test_groups_that_never_meet_are_named():
    rows = pl.DataFrame({"model_a": ["p", "r"], "model_b": ["q", "s"], "score": 0.5})
    with pytest.raises(InputError, match=r"\[p, q\], \[r, s\]"):
        paribus.rank(rows)


def test_each_category_is_ranked_as_if_alone(votes):
    rows = votes.with_columns(category=(pl.col("prompt_id") % 2).cast(pl.String))
    boards = paribus.rank(rows, by="category")
    alone = paribus.rank(rows.filter(category="1"))
    assert_frame_equal(boards.table.filter(category="1").drop("category"), alone.table)
    assert boards.settings["slopes"]["1"] == alone.settings["slopes"]


def test_neighbours_are_tied_exactly_when_compare_cannot_tell_them_apart(votes):
    board = paribus.rank(votes).table
    pairs = zip(board["model"], board["model"][1:], strict=False)
    tied = [paribus.compare(votes, a=a, b=b).table["low"][0] <= 0 for a, b in pairs]
    assert board["tied_with_next"].to_list() == [*tied, False]


def test_markdown_control_removes_a_markdown_exploit():
    votes = JudgedWorld(markdown_bias=0.8, prompts=2000).restyled("M4", markdown=3).draw(0)
    gamed, held = (
        row_of(paribus.rank(votes, control=control), "M4")["controlled"]
        for control in ("length", "length,markdown")
    )
    assert gamed > 0.62
    assert held == pytest.approx(0.55, abs=0.04)


def test_markdown_counts_equal_arena_hard_s(data):
    path = data / "formats/arena_hard_new/model_answer/o3-mini-2025-01-31.jsonl"
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    answers = pl.DataFrame({"text": [r["messages"][-1]["content"]["answer"] for r in records]})
    for ours, theirs in (
        ("headers", "header_count"),
        ("lists", "list_count"),
        ("bold", "bold_count"),
    ):
        expected = pl.Series([sum(record["metadata"][theirs].values()) for record in records])
        # They miss a code block that has a backtick inside.
        assert (answers.select(count(ours, pl.col("text"))).to_series() == expected).mean() >= 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "referense"}, "Did you mean 'reference'"),
        ({"control": "tone"}, "Unknown control"),
        ({"length_scale": 500}, "per-model"),
        ({"by": "category"}, "category column"),
        ({"out": "board.txt"}, "which format"),
        ({"control": "none", "save_slopes": "slopes.json"}, "no slopes"),
    ],
)
def test_bad_options(votes, options, cause):
    with pytest.raises(InputError, match=cause):
        paribus.rank(votes, **options)


def test_an_input_is_never_overwritten(votes, tmp_path):
    votes.write_csv(path := tmp_path / "votes.csv")
    with pytest.raises(InputError, match="also an input"):
        paribus.rank(tmp_path, out=path)
    assert pl.read_csv(path).height == votes.height


def test_the_choice_of_baseline_changes_no_order_or_flag(data):
    path = data / "judgments/alpaca_eval_57.parquet"
    usual, moved = (paribus.rank(path, baseline=name) for name in (None, "claude-2.1"))
    assert moved.table["model"].equals(usual.table["model"])
    assert "stubs" in row_of(moved, "gpt4_gamed")["flags"]
    assert (
        row_of(moved, "claude-2.1")["controlled"] == row_of(moved, "claude-2.1")["win_rate"] == 0.5
    )
    mirrored, before = row_of(moved, "gpt4_1106_preview"), row_of(usual, "claude-2.1")
    assert mirrored["low"] == pytest.approx(1 - before["high"])


@pytest.mark.parametrize("design", ["a stray pair", "two baselines"])
def test_stubs_earn_no_credit_when_the_design_is_nearly_a_star(votes, design):
    gamed = truncated(votes, "M9", 0.01)
    if design == "a stray pair":
        rows = pl.concat([gamed, votes.head(1).with_columns(model_b=pl.lit("M1"))])
    else:
        second = pl.when(pl.col("prompt_id") % 3 == 0).then(pl.lit("other")).otherwise("model_b")
        rows = gamed.with_columns(model_b=second)
    row = row_of(paribus.rank(rows, baseline="reference"), "M9")
    assert "stubs" in row["flags"]
    assert row["controlled"] == pytest.approx(
        row_of(paribus.rank(gamed), "M9")["controlled"], abs=0.02
    )


def test_many_votes_on_one_prompt_prove_nothing():
    board = paribus.rank(JudgedWorld(prompts=1, votes=3000).draw(0), control="none").table
    assert (board["high"] - board["low"]).min() > 0.9


def test_the_failure_range_is_what_filling_in_the_failures_gives():
    votes = JudgedWorld(prompts=400, bias=1.5).restyled("M4", length=3).draw(0)
    fails = (pl.col("model_a") == "M4") & (pl.col("prompt_id") < 40)
    rows = [
        row_of(
            paribus.rank(votes.with_columns(score=pl.when(fails).then(s).otherwise("score"))), "M4"
        )
        for s in (None, 0, 1)
    ]
    expected = rows[1]["controlled"], rows[2]["controlled"]
    assert (rows[0]["failed_low"], rows[0]["failed_high"]) == pytest.approx(expected, abs=0.015)


def test_two_versions_of_a_judge_are_compared(votes):
    versions = [votes.with_columns(served_model=pl.lit(name)) for name in ("may", "june")]
    notes = " ".join(paribus.rank(versions).notes)
    assert "served by 2 models" in notes
    assert "june against may: agreement 100.0%" in notes
