"""The forms of chart, as Vega-Lite specifications.

Users' text enters only as data values and scale domains. Field names, titles and expressions are
always ours, since Vega would parse them.
"""
