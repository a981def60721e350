"""Noise estimates from self-self arrays."""
