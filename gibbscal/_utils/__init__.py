"""Helpers that know nothing about the models or the data."""
