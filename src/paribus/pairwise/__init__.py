"""Style features, estimators, answering and judging, audits."""
