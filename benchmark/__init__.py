"""Runs grids of methods, noise rates and seeds, and makes tables of the results."""

from .api import available, bench, format_table, read_runs, table

__all__ = ["available", "bench", "format_table", "read_runs", "table"]
