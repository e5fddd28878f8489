# SPDX-License-Identifier: MIT
"""What the benchmarks share.

figures.py  what each bench/PART/run prints, and the language of goals
machine.py  where a part measures: here, or in a guest
jobs.py     runs the parts for scripts/bench, and records the run
page.py     fills performance.md.in from a recorded run
plots.py    draws the page's plots from it
"""
