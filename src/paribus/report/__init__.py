"""A result as a terminal table, a chart or an HTML page."""
