"""Names that mean different things in different rows of the stacked judgments."""

import polars as pl

from paribus.phrases import counted, listing


def split_reused_ids(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Two sets of prompts may each be numbered from zero. Their texts tell them apart."""
    if "prompt_id" not in rows or "prompt" not in rows:
        return rows, []
    text = pl.col("prompt").str.strip_chars()
    opening = pl.when(pl.col("turn").fill_null(1) == 1).then(text) if "turn" in rows else text
    texts = rows.select(
        "prompt_id", "source", text=pl.when(opening.is_not_null()).then(opening.hash())
    )
    variants = texts.drop_nulls().unique(["prompt_id", "text"])
    reused = variants.filter(pl.len().over("prompt_id") > 1)["prompt_id"].unique()
    if reused.is_empty():
        return rows, []
    # A later turn goes with the opening turn before it.
    number = (
        pl.col("text").forward_fill().over("source", "prompt_id").rank("dense").over("prompt_id")
    )
    renamed = pl.when(pl.col("prompt_id").is_in(reused.implode())).then(
        pl.format("{} ({})", "prompt_id", number)
    )
    ids = texts.select(pl.coalesce(renamed, pl.col("prompt_id").cast(pl.String))).to_series()
    remark = (
        f"{counted(len(reused), 'prompt id')} ({listing(reused.sort(), 3)}) each stand for more "
        "than one text. Those count as different prompts."
    )
    return rows.with_columns(prompt_id=ids), [remark]


def namesake_remarks(rows: pl.DataFrame) -> list[str]:
    """Name any model that gives a prompt different answers in different files."""
    prompt = next((name for name in ("prompt_id", "prompt") if name in rows), None)
    answer = next((name for name in ("answer_a", "length_a") if name in rows), None)
    if prompt is None or answer is None or rows["source"].n_unique() < 2:
        return []
    in_several = rows.filter(pl.col("source").n_unique().over("model_a") > 1)
    keys = [name for name in ("model_a", prompt, "turn") if name in rows]
    by_file = in_several.drop_nulls([prompt, answer]).unique([*keys, "source"], keep="first")
    clashing = by_file.filter(pl.col(answer).n_unique().over(keys) > 1)
    if clashing.is_empty():
        return []
    return [
        f"In different files, {listing(clashing['model_a'].unique().sort())} gives different "
        "answers to the same prompts. They are ranked as one model; rename one if they are two."
    ]
