"""The answers and questions that Arena-Hard and MT-Bench keep beside their judgments."""

from functools import cached_property
from pathlib import Path

import polars as pl

from paribus.formats.answers import read_answers
from paribus.formats.prompts import read_prompts

_ANSWER_FOLDER = "model_answer"
_KEYS = ["prompt_id", "turn"]


class BenchFolder:
    """A folder with `model_answer/MODEL.jsonl` and `question.jsonl`; each is read once."""

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._answers: dict[str, pl.DataFrame] = {}

    @staticmethod
    def root_of(source: str) -> Path | None:
        """The nearest such folder above a judgment file."""
        folders = Path(source).expanduser().absolute().parents[:3]
        is_file = Path(source).expanduser().is_file()
        return next((f for f in folders if is_file and (f / _ANSWER_FOLDER).is_dir()), None)

    @cached_property
    def answer_files(self) -> dict[str, Path]:
        files = sorted((self._root / _ANSWER_FOLDER).glob("*.jsonl*")) if self._root else []
        return {model_of(file): file for file in files}

    def attach(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add both answers, and the question with its category, to judgments that have ids."""
        models = {*rows["model_a"].unique(), *rows["model_b"].unique()}
        known = [self._answers_of(model) for model in models if self._file_of(model)]
        if known:
            answers = pl.concat(known)
            for side in "ab":
                named = answers.rename({"model": f"model_{side}", "answer": f"answer_{side}"})
                rows = rows.join(
                    named, on=[*_KEYS, f"model_{side}"], how="left", maintain_order="left"
                )
        if self._questions is None:
            return rows
        questions = self._questions.drop("category") if "category" in rows else self._questions
        return rows.join(questions, on=_KEYS, how="left", maintain_order="left")

    def _file_of(self, model: str) -> Path | None:
        return self.answer_files.get(model) or self.answer_files.get(model.rsplit("/")[-1])

    def _answers_of(self, model: str) -> pl.DataFrame:
        if model not in self._answers and (file := self._file_of(model)):
            # Those tools append a repeated answer, and go by the last.
            answers = read_answers(file).unique(_KEYS, keep="last")
            self._answers[model] = answers.select(*_KEYS, "answer", model=pl.lit(model))
        return self._answers[model]

    @cached_property
    def _questions(self) -> pl.DataFrame | None:
        if self._root is None or not (file := self._root / "question.jsonl").is_file():
            return None
        return read_prompts(file).unique(_KEYS).select(*_KEYS, "prompt", "category")


def model_of(file: Path) -> str:
    return file.name.removesuffix(".gz").removesuffix(".jsonl")
