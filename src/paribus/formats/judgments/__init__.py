"""Judgments in any known format, as the one judgments table."""
