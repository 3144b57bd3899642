"""The peers' side of rank_speed.py, run by their own interpreters."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def arena_rank(path):
    from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
    from arena_rank.utils.data_utils import ContextualPairDataset

    frame, features, seconds = pd.read_csv(path), ["length", "headers", "lists", "bold"], []
    frame["winner"] = np.where(frame["score"] > 0.5, "model_a", "model_b")
    for _ in range(4):
        start = time.perf_counter()
        for name in features:
            a, b = frame[f"{name}_a"], frame[f"{name}_b"]
            frame[name] = (a - b) / (a + b).clip(lower=1)
        dataset = ContextualPairDataset.from_pandas(frame, features, reweighted=False)
        model = ContextualBradleyTerry(len(dataset.competitors), len(features), reg=0.0)
        np.asarray(model.compute_ratings_and_cis(dataset)["rating_lower"])
        seconds.append(time.perf_counter() - start)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(json.dumps({"seconds": min(seconds[1:]), "megabytes": peak}))


def alpaca_eval(folder, gamed):
    from alpaca_eval.metrics import glm_winrate

    glm_winrate.hf_hub_download = lambda **_: gamed
    for file in sorted(Path(folder).glob("*/annotations.json")):
        glm_winrate.get_length_controlled_winrate(pd.read_json(file), save_weights_dir=None)


if __name__ == "__main__":
    {"arena-rank": arena_rank, "alpaca_eval": alpaca_eval}[sys.argv[1]](*sys.argv[2:])
