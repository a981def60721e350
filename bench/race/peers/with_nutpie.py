"""nutpie's NUTS, on the density compiled by Numba."""

import time

import numpy as np

from bench.race.peers import density

_WARMUP = 400


def sample_chain(model, data, draw_count):
    import nutpie
    import pymc
    import pytensor.tensor

    with pymc.Model() as graph:
        scales = density.get_parameter_scales(model, data)
        raw = {name: pymc.Flat(name, shape=np.shape(value)) for name, (value, _) in scales.items()}
        pymc.Potential("density", density.compute_log_density(model, data, raw, pytensor.tensor))
    compiled = nutpie.compile_pymc_model(graph)

    def run_chain(warmup, length):
        settings = {"chains": 1, "cores": 1, "seed": 1, "save_warmup": False, "progress_bar": False}
        start_time = time.process_time()
        trace = nutpie.sample(compiled, tune=warmup, draws=length, **settings)
        kept = {name: trace.posterior[name].values[0] for name in density.get_scored_names(model)}
        values = density.compute_scored_draws(model, data, kept, np.random.default_rng(1))
        return values, time.process_time() - start_time

    run_chain(5, 1)  # triggers the deferred compilation
    _, warmup_seconds = run_chain(
        _WARMUP, 1
    )  # nutpie does not time its phases, so this is subtracted
    values, total_seconds = run_chain(_WARMUP, draw_count)
    return {"target": values}, total_seconds - warmup_seconds
