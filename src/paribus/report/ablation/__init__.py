"""The evidence behind a few-shot ablation."""
