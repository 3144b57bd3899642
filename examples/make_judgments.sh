#!/bin/sh
# Makes answers/ and judgments.parquet from prompts.jsonl. Needs the `local` extra.
set -eu
cd "$(dirname "$0")"

answer() {
    paribus generate prompts.jsonl --model "hf:HuggingFaceTB/SmolLM2-$1-Instruct" \
        --name "$1-$2" --system "$3" --max-tokens 200 --out "answers/$1-$2.jsonl" --overwrite
}

for size in 135M 360M; do
    answer "$size" concise "Answer in one short sentence, using as few words as you can."
    answer "$size" plain "Answer the question."
    answer "$size" verbose "Answer in three or four sentences, with some background."
done

paribus judge answers --baseline 360M-plain --judge hf:google/flan-t5-base \
    --out judgments.parquet --overwrite
