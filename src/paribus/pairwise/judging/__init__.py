"""From prompts to judgments: answering, matching answers into pairs, and judging them."""
