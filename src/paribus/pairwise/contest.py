"""One judge's verdicts as arrays, checked and ready for an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from unicodedata import normalize

import numpy as np
import polars as pl

from paribus.errors import InputError, listing, require_choice
from paribus.pairwise.pairs import prompt_clusters, with_sides_swapped
from paribus.pairwise.style import gaps_of
from paribus.stats.arrays import Floats, Ints, Mask
from paribus.stats.bradley_terry import Games, groups
from paribus.stats.sandwich import ClusterCounts, Clusters

MAX_MODELS = 2_000
STUB_RATIO = 1 / 20
_NAME_SAMPLE = 50_000


@dataclass(frozen=True)
class Contest:
    """The scored rows. Against a fixed baseline, side a is always the candidate.

    Attributes:
        rows: The same rows as a table.
        baseline: Its position in `models`; None stands for the average opponent.
        is_star: Whether the baseline takes part in every row.
        prompts: Each row's cluster.
    """

    rows: pl.DataFrame
    models: list[str]
    baseline: int | None
    is_star: bool
    features: tuple[str, ...]
    games: Games
    prompts: Clusters

    @property
    def counts(self) -> ClusterCounts:
        return self.prompts.counts

    @property
    def counts_against_baseline(self) -> ClusterCounts:
        """A win rate rests on no more prompts than the baseline has."""
        counts = self.counts
        if self.baseline is None:
            return counts
        return replace(
            counts, effective=np.minimum(counts.effective, counts.effective[self.baseline])
        )

    @cached_property
    def stubs(self) -> Mask:
        """Rows where the candidate's answer is a tiny fraction of the baseline's."""
        if not (self.is_star and "length" in self.features):
            return np.zeros(self.rows.height, dtype=bool)
        return is_stub(self.rows)

    @cached_property
    def uncredited(self) -> Mask:
        """Rows that earn no credit for being short. They leave the fit and keep their score."""
        if not (self.is_star and "length" in self.features):
            return self.stubs
        return np.asarray(self.stubs | _cut_short(self.rows, "a", "b"))

    @cached_property
    def credited(self) -> Games:
        """The games, with no weight on the uncredited ones."""
        if not self.uncredited.any():
            return self.games
        return replace(self.games, weight=np.where(self.uncredited, 0, self.games.weight))

    @property
    def candidates(self) -> Mask:
        """Every model but a fixed baseline."""
        return np.asarray(np.arange(len(self.models)) != (self.baseline if self.is_star else -1))

    @property
    def baseline_name(self) -> str | None:
        return None if self.baseline is None else self.models[self.baseline]

    @cached_property
    def length_difference(self) -> Floats:
        return self.column("length_a") - self.column("length_b")

    def keeping(self, positions: list[int]) -> "Contest":
        """The same contest with only some of its features."""
        games = replace(self.games, features=self.games.features[positions])
        return replace(self, features=tuple(self.features[at] for at in positions), games=games)

    def column(self, name: str) -> Floats:
        return _floats(self.rows, name)


def is_stub(judgments: pl.DataFrame) -> Mask:
    return (judgments["length_a"] < STUB_RATIO * judgments["length_b"]).to_numpy()


def build_contest(
    judgments: pl.DataFrame, features: Sequence[str], baseline: str | None
) -> Contest:
    """`judgments` has the counts of `features`, and no row in which a model meets itself."""
    scored = judgments["score"].is_not_null()
    if "weight" in judgments:
        scored &= judgments["weight"] > 0
    rows = judgments if scored.all() else judgments.filter(scored)
    if rows.is_empty():
        raise InputError(
            "No judgment has a score: every verdict is empty or failed, or has weight 0. "
            "Judge them again."
        )
    models, a, b = _numbered_models(rows.select("model_a", "model_b"))
    _require_one_spelling(models, rows)
    anchor, is_star = _baseline(models, a, b, baseline)
    if is_star and (flipped := a == anchor).any():
        rows = with_sides_swapped(rows, pl.lit(pl.Series(flipped)))
        a, b = np.where(flipped, b, a), np.where(flipped, a, b)
    weight = _floats(rows, "weight") if "weight" in rows else np.ones(rows.height)
    gaps = _gaps(rows, features, is_star=is_star)
    games = Games(len(models), a, b, _floats(rows, "score"), weight, gaps)
    if not is_star:
        _require_connected(games, models)
    return Contest(
        rows,
        models,
        anchor,
        is_star,
        tuple(features),
        games,
        Clusters(prompt_clusters(rows), games),
    )


def _numbered_models(names: pl.DataFrame) -> tuple[list[str], Ints, Ints]:
    """The sorted names, and each side's position among them."""
    # A sample usually shows every name, which spares a pass over all the rows.
    for seen in (names.gather_every(1 + names.height // _NAME_SAMPLE), names):
        models = pl.concat(seen.get_columns()).unique().sort()
        if len(models) > MAX_MODELS:
            raise InputError(
                f"There are more than {MAX_MODELS:,} models, which is the most that a board holds. "
                "Check that model_a and model_b hold names, or rank the models in groups."
            )
        numbers = names.cast(pl.Enum(models), strict=False)
        if not any(side.has_nulls() for side in numbers):
            break
    a, b = (side.to_physical().to_numpy().astype(np.intp) for side in numbers)
    return models.to_list(), a, b


def _require_one_spelling(models: list[str], rows: pl.DataFrame) -> None:
    """`GPT-4` beside `gpt-4` is more likely a slip than a second model, but may be either."""
    seen: dict[str, str] = {}
    for model in models:
        first = seen.setdefault(normalize("NFKC", model).casefold().rstrip(".\0"), model)
        if first != model:
            uses = [
                rows.filter((pl.col("model_a") == m) | (pl.col("model_b") == m))
                for m in (first, model)
            ]
            raise InputError(
                f"{_place(min(uses, key=len))}{first!r} and {model!r} differ only in letter "
                "case or form. Spell one model one way, or name two models more differently."
            )


def _place(rows: pl.DataFrame) -> str:
    """Where the first of these rows was read, to open a message."""
    return f"{rows['source'][0]}, row {rows['row'][0]}: " if "source" in rows else ""


def _floats(rows: pl.DataFrame, name: str) -> Floats:
    return rows[name].cast(pl.Float64).to_numpy()


def _baseline(models: list[str], a: Ints, b: Ints, named: str | None) -> tuple[int | None, bool]:
    """The named model, else one in every row, else none; and whether it is in every row."""
    if named is not None:
        require_choice(named, models, "baseline")
    # With two models, the one that is usually model_b comes first.
    options = (
        [models.index(named)] if named else sorted([b[0], a[0]], key=lambda m: -(b == m).sum())
    )
    for option in options:
        if ((a == option) | (b == option)).all():
            return int(option), True
    return (models.index(named) if named else None), False


def _gaps(rows: pl.DataFrame, features: Sequence[str], *, is_star: bool) -> Floats:
    for feature in features:
        _require_counts(rows, feature)
    gaps = gaps_of(rows, features)
    if "length" in features and not is_star:
        gaps[features.index("length"), _cut_short(rows, "a", "b") | _cut_short(rows, "b", "a")] = 0
    return gaps


def _cut_short(rows: pl.DataFrame, side: str, other: str) -> Mask:
    """Where a token limit stopped one side's answer, leaving it the shorter."""
    if f"cut_off_{side}" not in rows:
        return np.zeros(rows.height, dtype=bool)
    shorter = rows[f"length_{side}"] < rows[f"length_{other}"]
    return (rows[f"cut_off_{side}"].cast(pl.Boolean).fill_null(False) & shorter).to_numpy()


def _require_counts(rows: pl.DataFrame, feature: str) -> None:
    for side in "ab":
        name = f"{feature}_{side}"
        if name in rows and not rows[name].has_nulls():
            continue
        lacking = rows.filter(pl.col(name).is_null()) if name in rows else rows
        first = lacking.row(0, named=True)
        others = f" Nor do {lacking.height - 1:,} more rows." if lacking.height > 1 else ""
        raise InputError(
            f"{_place(lacking)}{first[f'model_{side}']} has no answer_{side} or {name}.{others} "
            "Add them, or rank without control: --control none."
        )


def _require_connected(games: Games, models: list[str]) -> None:
    labels = groups(games)
    if labels.any():
        members = [[models[m] for m in np.flatnonzero(labels == g)] for g in np.unique(labels)]
        raise InputError(
            f"The models fall into {len(members)} groups that never meet: "
            f"{listing((f'[{listing(group)}]' for group in members), 6)}. "
            "Judge some pairs across the groups, or rank each group alone."
        )
