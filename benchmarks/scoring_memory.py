"""Resident memory while scoring some items, and then ten times as many."""

import argparse
from pathlib import Path

import psutil

from benchmarks.workloads import MODEL, TASKS, few_shot
from paribus.models.hf import HuggingFaceModel
from paribus.models.protocol import Generate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", type=Path, default=TASKS / "sst2")
parser.add_argument("--model", default=MODEL)
parser.add_argument("--k", type=int, default=16)
parser.add_argument("--items", type=int, default=85)
options = parser.parse_args()

model = HuggingFaceModel(options.model, device="cpu")
process = psutil.Process()
list(model.run([Generate("Load the weights.", 1)]))
print(f"loaded: {process.memory_info().rss / 2**20:,.0f} MiB")
for count in (options.items, 10 * options.items):
    requests = [request for [request] in few_shot(options.task, options.k, count)]
    peak = max(process.memory_info().rss for _ in model.run(requests))
    print(f"{len(requests):,} items: at most {peak / 2**20:,.0f} MiB")
