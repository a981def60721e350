"""Synthetic studies with a known truth, for the quality checks."""

import numpy as np

from gibbscal import Study
from gibbscal.quality import check_quality

SAMPLES = {"+": ("control", "treated"), "-": ("treated", "control"), "0": ("control", "control")}
SIGNS = {"+": 1, "-": -1, "0": 0}
GENE_COUNT = 2000
LAYOUT = np.stack(np.unravel_index(np.arange(GENE_COUNT), (4, 20, 25)), axis=1) + 1
INTENSITY = np.random.default_rng(0).uniform(7, 14, GENE_COUNT)


def simulate_ratios(design, changed_count=100, size=1.5, dye_bias=0.25, seed=1):
    """Return log-ratios with heavy-tailed noise, and a dye bias that each array scales."""
    rng = np.random.default_rng(seed)
    effects = (np.arange(GENE_COUNT) < changed_count) * rng.choice([-size, size], GENE_COUNT)
    bias = np.outer(rng.uniform(0.6, 1.4, len(design)), rng.normal(0, dye_bias, GENE_COUNT))
    noise = 0.12 * rng.standard_t(4, bias.shape)
    return np.outer([SIGNS[sign] for sign in design], effects) + bias + noise


def simulate_expression(design, **options):
    """Return log2 intensities, for a design of "+" (treated) and "0" (control) arrays."""
    return INTENSITY + simulate_ratios(design, dye_bias=0, **options)


def make_two_channel(m, design, a=INTENSITY, **details):
    samples = [SAMPLES[sign] for sign in design]
    return Study.from_log_ratios(m, samples, np.broadcast_to(a, m.shape), **details)


def make_single_channel(values, design, **details):
    samples = [SAMPLES[sign][1] for sign in design]
    return Study.from_single_channel(values, samples, log2=True, **details)


def get_findings(study, groups=()):
    """Return the code and the arrays of each warning."""
    return [(warning.code, warning.arrays) for warning in check_quality(study, groups).warnings]
