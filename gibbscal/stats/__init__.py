"""Summaries, diagnostics and decision rules computed from draws."""
