"""Estimate and remove the structured noise of a study, ahead of the mixture's sampler."""
