"""Assertions whose only tolerance is the Monte Carlo error."""

import numpy as np

BATCH_COUNT = 100
MAX_Z = 5.5  # standard errors. Exceeded with probability 2e-7 at these degrees of freedom


def estimate_mean_and_error(draws):
    """Use batch means, which are independent of the package's diagnostics."""
    means = draws.reshape(BATCH_COUNT, -1, *draws.shape[2:]).mean(axis=1, dtype=np.float64)
    return means.mean(axis=0), means.std(axis=0, ddof=1) / np.sqrt(BATCH_COUNT)


def assert_means(draws, expected, label, expected_error=0.0, independent=True, where=...):
    """Check each column's z-score and, for independent columns, the z-scores' mean and SD.

    `where` selects the columns that are checked.
    """
    mean, error = estimate_mean_and_error(draws)
    z = np.atleast_1d((mean - expected)[where] / np.hypot(error, expected_error)[where])
    assert np.abs(z).max() < MAX_Z, (
        f"{label}: column {np.abs(z).argmax()} is {z[np.abs(z).argmax()]}"
    )
    if independent:
        assert abs(z.mean()) < MAX_Z / np.sqrt(len(z)), f"{label} is biased by {z.mean()}"
        assert z.std() < 1 + MAX_Z / np.sqrt(2 * len(z)), f"{label} has z-scores with SD {z.std()}"


def assert_distribution(draws, prior, label):
    """Check two moments of the draws' probability integral transform under `prior`."""
    centred = prior.cdf(np.array(draws)[None]) - 0.5
    assert_means(centred, 0, label, independent=False)
    assert_means(centred**2, 1 / 12, f"the spread of {label}", independent=False)
