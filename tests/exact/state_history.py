"""Records a chain's parameters sweep by sweep, with less overhead than `Chain.state`."""

import numpy as np

from gibbscal.sampling.state_layout import get_field


def record_states(chain, round_count, sweeps_per_round=1, before_round=lambda index: None):
    """Return each parameter's value after each round, shaped (round, ...), in kernel order."""
    layout, views = chain.state_layout, {}
    for name, path in layout.gene_paths.items():
        views[name] = get_field(chain.fields["blocks"], path)
    for name, (path, _) in layout.shared_paths.items():
        views[name] = get_field(chain.fields["shared"], path).reshape(-1)
    if layout.gene_count <= views["variance"].shape[1]:
        views |= {name: views[name][0, : layout.gene_count] for name in layout.gene_paths}
    states = {name: np.empty((round_count, *v.shape), v.dtype) for name, v in views.items()}
    for index in range(round_count):
        before_round(index)
        chain.step(sweeps_per_round)
        for name, view in views.items():
            states[name][index] = view
    for name in layout.gene_paths:
        states[name] = states[name].reshape(round_count, -1)[:, : layout.gene_count]
    for name, (_, length) in layout.shared_paths.items():
        states[name] = states[name][:, :length] if length else states[name][:, 0]
    return states
