"""Judgments written as AlpacaEval's `annotations.json`."""

import polars as pl

from paribus.formats.judgments.columns import weighted_mean

# Side 1 is the baseline.
ANNOTATION_KEYS = {
    "instruction": "prompt",
    "output_1": "answer_b",
    "generator_1": "model_b",
    "output_2": "answer_a",
    "generator_2": "model_a",
    "annotator": "judge",
}


def as_annotations(judgments: pl.DataFrame) -> pl.DataFrame:
    """A record per pair. `preference` is 1 plus the candidate's score, averaged over orders."""
    dataset = pl.col("category") if "category" in judgments.columns else pl.lit(None, pl.String)
    return judgments.group_by(**ANNOTATION_KEYS, dataset=dataset, maintain_order=True).agg(
        preference=1 + weighted_mean(pl.col("score"))
    )
