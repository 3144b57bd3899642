"""How often ablate's 95% intervals cover the truth, in simulated classifiers.

python -m benchmarks.fewshot_coverage [--runs 1000]
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np

from paribus.stats.classification import auc_contributions
from paribus.stats.crossed import (
    ACCURACY_FALL,
    AUC_FALL,
    change_interval,
    rate_interval,
    with_unseen_set,
)


@dataclass(frozen=True)
class World:
    """An item's score is its signal, times the set's skill, plus the set's shift, plus noise.

    Each pair of numbers is for gold and for the variant, which share their sets and items.
    """

    signal: float = 1.2
    skill: tuple[float, float] = (1.0, 1.0)
    skill_spread: tuple[float, float] = (0.0, 0.0)
    shift_spread: tuple[float, float] = (0.0, 0.0)
    noise: float = 0.3
    failures: float = 0.0

    def draw(self, random, sets, items):
        """The classes, and the scores `[gold or variant, sets, items]`."""
        truth = np.arange(items) % 2 if items > 1000 else random.integers(2, size=items)
        evidence = self.signal * (2 * truth - 1) + random.normal(size=items)
        shared, own = random.normal(size=(2, 1, sets, 1)), random.normal(size=(2, 2, sets, 1))
        skill_draw, shift_draw = 0.6 * shared + 0.8 * own
        skill, skill_spread, shift_spread = (
            np.reshape(pair, (2, 1, 1))
            for pair in (self.skill, self.skill_spread, self.shift_spread)
        )
        scores = (skill + skill_spread * skill_draw) * evidence + shift_spread * shift_draw
        return truth, scores + self.noise * random.normal(size=scores.shape)


WORLDS = {
    "steady": World(),
    "noisy cells": World(noise=1.5, skill=(1, 0.5)),
    # As random labels do to SmolLM2 on SST-2: most sets are fine, and a few are far worse.
    "shifting threshold": World(shift_spread=(0.4, 1.6)),
    # One set in six is worse than chance, so three sets often hold none.
    "rare reversals": World(skill=(1, 0.4), skill_spread=(0.2, 0.4)),
    "near the ceiling": World(signal=2.6, shift_spread=(0.2, 0.6)),
    "a fifth of calls fail": World(shift_spread=(0.4, 1.0), failures=0.2),
}


def measures(truth, scores):
    """The variant's hits, their change from gold, and the change in AUC, as `[sets, items]`."""
    hits = ((scores > 0) == truth).astype(float)
    gold, varied = (
        np.array([auc_contributions(truth, np.column_stack([0 * row, row])) for row in side])
        for side in scores
    )
    return hits[1], hits[1] - hits[0], varied - gold


def intervals(hits, changes, auc_changes):
    """The three intervals, as `ablate` reports them."""
    return (
        with_unseen_set(rate_interval(hits), hits, ACCURACY_FALL, 0),
        with_unseen_set(change_interval(changes), changes, ACCURACY_FALL, -1),
        with_unseen_set(change_interval(auc_changes), auc_changes, AUC_FALL, -1),
    )


def true_values(world, draws=4_000):
    random = np.random.default_rng(0)
    samples = (measures(*world.draw(random, 1, 1_200)) for _ in range(draws))
    return np.mean([[grid.mean() for grid in sample] for sample in samples], axis=0)


def coverage(world, truths, sets, items, runs):
    """The coverage and the mean width of the intervals for accuracy, its change, and AUC's."""
    random = np.random.default_rng([sets, items])
    bounds = []
    for _ in range(runs):
        grids = measures(*world.draw(random, sets, items))
        lost = np.where(random.random((sets, items)) < world.failures, np.nan, 0)
        bounds.append([interval[1:] for interval in intervals(*(grid + lost for grid in grids))])
    low, high = np.moveaxis(bounds, -1, 0)
    return ((low <= truths) & (truths <= high)).mean(axis=0), (high - low).mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    runs = parser.parse_args().runs
    print("| World | Sets | Items | Accuracy | Change | AUC change |\n|---|---|---|---|---|---|")
    for name, world in WORLDS.items():
        truths = true_values(world)
        for sets, items in product((3, 5, 10), (50, 200)):
            cells = zip(*coverage(world, truths, sets, items, runs), strict=True)
            shown = " | ".join(f"{rate:.1%} (width {width:.2f})" for rate, width in cells)
            print(f"| {name} | {sets} | {items} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
