"""Tasks, templates, demonstration variants, scoring rules, analysis."""
