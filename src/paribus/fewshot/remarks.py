"""What a reader must know before trusting the table."""

from collections.abc import Iterator, Sequence

from paribus.fewshot.analysis import HIGH_INVALID_RATE, LOW_LABEL_MASS, Cell, Run
from paribus.fewshot.study import Study
from paribus.phrases import counted, listing

_SCORINGS = {
    "direct": "the log-probability of each label given the input",
    "channel": "the log-probability of the input given each label",
}
_RULES = {"sum": "summed over its tokens", "mean": "averaged over its tokens"}


def study_remarks(study: Study) -> Iterator[str]:
    """The size of the study, and the scores to beat."""
    task = study.task
    yield from task.remarks
    majority = "" if task.majority is None else f"; the majority class gets {task.majority:.1%}"
    drawn = max(study.ks) and not study.fixed
    sets = f", {counted(study.sets, 'example set')}" if drawn else ""
    yield f"{counted(len(task.items), 'item')}{sets}. Chance is {task.chance:.1%}{majority}."
    if study.sets == 1 and drawn:
        yield "With one set, the intervals cover the test items but not the draw of examples."
    if drawn and 2 * max(study.ks) > len(task.pool):
        yield (
            f"At k={max(study.ks)} the sets share most of the {len(task.pool):,} examples, so the "
            "intervals say little about other examples."
        )
    if any(trial.exceptions for trial in study.distinct_trials):
        yield "Where a test item was among its own examples, another took its place."
    if idle := [c for c in study.trials if c.flips_nothing and c.variant.share]:
        names = listing(dict.fromkeys(f"{c.variant.name} at k={c.k}" for c in idle))
        yield f"No label is flipped by {names}: the share rounds to no example. Raise it or --k."
    if len(ks := [k for k in study.ks if k]) > 1 and any(c.k == 0 for c in study.trials):
        yield f"Zero-shot is compared with gold at k={max(ks)}."


def run_remarks(run: Run) -> Iterator[str]:
    """How one model was scored, and what its flags mean."""
    yield _method(run)
    if low := [cell for cell in run.cells if cell.has_low_mass]:
        yield (
            f"low-mass: {run.model} gives the label words under {LOW_LABEL_MASS:.0%} of its "
            f"probability, so accuracy means little, in {_names(low)}. Listing {{options}} in "
            "the template or system text may help."
        )
    if stuck := [cell for cell in run.cells if cell.predicts_one_class]:
        counts = listing((f"{_name(cell)} ({cell.predictions})" for cell in stuck), 3)
        yield f"one-class: {run.model} nearly always predicts one label in {counts}."
    if invalid := [cell for cell in run.cells if cell.mean("invalid") > 0]:
        yield _invalid(run, invalid)
    if censored := [cell for cell in run.cells if cell.mean("partly_censored") > 0]:
        yield (
            f"{run.model} left labels out of its likeliest tokens in {_names(censored)}. Such a "
            "label is never predicted; AUC and calibration use its upper bound. --scoring generate "
            "reads the reply's text instead."
        )
    if failed := sum(int(outcome.failed.sum()) for outcome in run.outcomes.values()):
        yield (
            f"failed: {run.model} gave no reply to {counted(failed, 'prompt')}, which no measure "
            "counts. Rerun to ask again."
        )


def _method(run: Run) -> str:
    method = run.method
    if method.scoring == "generate":
        told = f" It was told: {method.system[:200]!r}" if method.system else ""
        return f"{run.model} answered in text, so it has no AUC, calibration or label mass.{told}"
    sentence = f"{run.model} is scored by {_SCORINGS[method.scoring]}, {_RULES[method.rule]}."
    if method.scoring == "direct" and any(o.lengths_differ for o in run.outcomes.values()):
        other = "mean" if method.rule == "sum" else "sum"
        sentence += (
            " The labels differ in length, so the rule matters: "
            f"compare --rule {other} and --scoring channel."
        )
    return sentence


def _invalid(run: Run, cells: Sequence[Cell]) -> str:
    worst = max(cells, key=lambda cell: cell.mean("invalid"))
    flag = "invalid: " if worst.mean("invalid") > HIGH_INVALID_RATE else ""
    sentence = (
        f"{flag}{run.model} named no single label in up to {worst.mean('invalid'):.1%} of its "
        f"replies, in {_name(worst)}. Invalid replies count as wrong."
    )
    if cut_off := sum(outcome.cut_off for outcome in run.outcomes.values()):
        sentence += f" {cut_off:,} ended at the limit of {run.method.max_tokens}; see --max-tokens."
    return sentence


def _names(cells: Sequence[Cell]) -> str:
    return listing(dict.fromkeys(map(_name, cells)), 4)


def _name(cell: Cell) -> str:
    condition, study = cell.condition, cell.run.study
    name = f"{condition.variant.name} k={condition.k}" if condition.k else "zero-shot"
    if len(study.label_words) > 1:
        name += f" [{condition.words.name}]"
    if len(study.templates) > 1:
        name += f" [template {study.templates.index(condition.template) + 1}]"
    return name
