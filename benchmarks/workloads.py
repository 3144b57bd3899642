"""Few-shot scoring requests built from a task folder, for the local-model benchmarks."""

import json
import random
from pathlib import Path

from paribus.models.protocol import Score

MODEL = "HuggingFaceTB/SmolLM2-135M"
TASKS = Path("../shared/data/tasks")


def few_shot(task: Path, k: int, items: int, *, channel: bool = False) -> list[list[Score]]:
    """The requests for each test item, under one set of `k` examples."""
    train, test = (
        [json.loads(line) for line in (task / f"{split}.jsonl").read_bytes().splitlines()]
        for split in ("train", "test")
    )
    examples = random.Random(0).sample(train, k)
    if channel:
        shots = "".join(f"Label: {row['output']}\nText: {row['input']}\n\n" for row in examples)
        return [
            [
                Score(f"{shots}Label: {label}\nText:", (f" {row['input']}",))
                for label in row["options"]
            ]
            for row in test[:items]
        ]
    shots = "".join(f"Text: {row['input']}\nLabel: {row['output']}\n\n" for row in examples)
    return [
        [Score(f"{shots}Text: {row['input']}\nLabel:", tuple(f" {one}" for one in row["options"]))]
        for row in test[:items]
    ]
