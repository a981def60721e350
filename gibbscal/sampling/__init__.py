"""Markov chains and their state, with no files and no thread pools."""
