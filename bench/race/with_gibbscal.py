"""gibbscal on the race's posteriors."""

from statistics import median

import numpy as np

import gibbscal
from bench.process import create_scratch_directory
from bench.race import problem, scoring
from bench.studies import CONTROL, TREATMENT
from gibbscal.sampling.config import SamplingConfig

_NO_NORMALISATION = gibbscal.Preprocessing(normalise="none")


def _sample_chain(model, m, a, draw_count, seed, keep):
    """Return the draws of the scored parameters and of `keep`, and the CPU seconds of sampling."""
    samples = [
        (TREATMENT if d < 0 else CONTROL, TREATMENT if d > 0 else CONTROL) for d in problem.SIGNS
    ]
    study = gibbscal.Study.from_arrays(np.exp2(a - m / 2), np.exp2(a + m / 2), samples)
    with create_scratch_directory() as directory:
        if model == problem.CALIBRATION:
            config = SamplingConfig(seed, chains=1, draws=draw_count)
            arrays = gibbscal.calibrate(study).study
            posterior = gibbscal.Calibration(arrays, _NO_NORMALISATION, plan=config).posterior(keep)
            names = ("log_variance_mean", "log_variance_spread")
            target = np.stack([posterior.draws(name)[0] for name in names], axis=1)
        else:
            model_type, plug_ins = gibbscal.MODELS[model], problem.compute_plug_ins(m)
            sampler = model_type(
                preprocessing=_NO_NORMALISATION,
                plug_ins={name: plug_ins[name] for name in model_type.uses},
            )
            settings = {"seed": seed, "chains": 1, "draws": draw_count, "keep": keep}
            store = directory / "chains.h5"
            posterior = sampler.fit(study, TREATMENT, CONTROL, store=store, **settings).posterior
            target = posterior.draws()[0]
        draws = {"target": target} | {name: posterior.draws(name)[0] for name in keep}
    return draws, posterior.cpu_seconds["sample"]


def run_gibbscal(model, gene_count, draw_count, repeat_count):
    """Return the scores of one chain, charged the median time of runs that store the defaults."""
    arguments = (model, *problem.simulate_arrays(model, gene_count), draw_count)
    seconds = median(_sample_chain(*arguments, 1, ())[1] for _ in range(repeat_count))
    keep = problem.VARIANCES[: 1 if model in ("tseng", problem.CALIBRATION) else 2]
    return scoring.score_chain(_sample_chain(*arguments, 1, keep)[0], seconds)
