"""What `generate`, `judge` and `eval` are made of: their files, models and judges."""
