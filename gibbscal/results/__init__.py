"""Fitted results and their output files."""
