"""Conversion of NumPy statistics to sampler inputs."""
