"""NumPyro in single precision: HMC with a fixed number of leapfrog steps, or NUTS."""

import math
import os
import time

import numpy as np

from bench.race.peers import density
from bench.race.problem import CALIBRATION

_WARMUP = 500
_TARGET_ACCEPTANCE = {"HMC": 0.7, "NUTS": 0.6}  # the best values for the slowest-mixing genes
_BATCH_DRAWS = 20  # per compiled call, so that a batch stays in the cache


def sample_chain(model, data, draw_count, step_count=None):
    """Return one chain's draws by name, and the CPU seconds of sampling. No step_count is NUTS."""
    os.environ |= {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    import jax
    from numpyro.infer.hmc import hmc

    rng, scales = np.random.default_rng(1), density.get_parameter_scales(model, data)
    algorithm = "HMC" if step_count else "NUTS"
    initialise, update = hmc(
        lambda raw: -density.compute_log_density(model, data, raw, jax.numpy), algo=algorithm
    )
    state = initialise(
        {name: jax.numpy.asarray(rng.normal(size=np.shape(scales[name][0]))) for name in scales},
        _WARMUP,
        step_size=0.1,
        target_accept_prob=_TARGET_ACCEPTANCE[algorithm],
        rng_key=jax.random.PRNGKey(1),
        **({"num_steps": step_count, "trajectory_length": None} if step_count else {}),
    )
    # Conversion to NumPy makes weak types strong, so one compilation serves every call.
    state = jax.tree.map(np.asarray, state)
    names = density.get_scored_names(model) + ("half_centred",) * (model == CALIBRATION)

    def draw_once(state, _):
        state = update(state)
        return state, {name: state.z[name] for name in names}

    batch = math.gcd(_WARMUP, draw_count, _BATCH_DRAWS)
    draw_batch = jax.jit(lambda state: jax.lax.scan(draw_once, state, length=batch))
    draw_batch = draw_batch.lower(state).compile()
    for _ in range(_WARMUP // batch):
        state, _ = jax.block_until_ready(draw_batch(state))

    draws, seconds = {}, 0.0
    for first in range(0, draw_count, batch):
        start_time = time.process_time()
        state, raw = draw_batch(state)
        raw = jax.tree.map(np.asarray, raw)
        target = density.compute_scored_draws(model, data, raw, rng)
        seconds += time.process_time() - start_time  # storing the draws is not charged
        for name, values in (
            {"target": target} | density.compute_variance_draws(model, data, raw)
        ).items():
            if name not in draws:
                draws[name] = np.empty((draw_count, values.shape[1]), np.float32)
            draws[name][first : first + batch] = values
    return draws, seconds
