"""The lm-eval side of scoring.py. It runs in lm-eval's environment: JSON in, JSON out."""

import json
import sys
import time

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM


def timed(model, pairs, batch_size):
    model.batch_size_per_gpu = batch_size
    requests = [Instance("loglikelihood", {}, tuple(pair), i) for i, pair in enumerate(pairs)]
    started = time.perf_counter()
    results = model.loglikelihood(requests, disable_tqdm=True)
    return time.perf_counter() - started, [logprob for logprob, _ in results]


job = json.load(sys.stdin)
model = HFLM(job["model"], device="cpu", dtype="float32")
timed(model, job["trial"][:1], 1)
best = min(job["batch_sizes"], key=lambda size: timed(model, job["trial"], size)[0])
seconds, logprobs = timed(model, job["pairs"], best)
print(json.dumps({"batch_size": best, "seconds": seconds, "logprobs": logprobs}))
