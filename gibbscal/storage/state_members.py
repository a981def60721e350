"""The stored name of each member of a chain's state, and its path in the kernels' structs.

Checkpoints are read by stored name, so the structs can change and older runs still resume:

- Rename or move a member: change its path, on the right. A stored name never changes.
- Add a member: give it a new stored name. Older checkpoints start it at zero, which the kernel must
  accept. So do the added elements of a sub-array that has been lengthened.
- Drop a member: delete its entry, and never reuse its stored name.

The block length and the generator's lane count cannot change.
"""

type Paths = dict[str, str]  # stored name -> dotted struct path


def _map_unchanged(names: str) -> Paths:
    return {name: name for name in names.split()}


def _nest_members(stored_name: str, path: str, members: Paths) -> Paths:
    return {f"{stored_name}.{name}": f"{path}.{member}" for name, member in members.items()}


_PARAMETER = _map_unchanged("value prior") | {"held": "is_fixed"}
_VARIANCE = _map_unchanged("value log_value") | {
    "anchor": "expansion_point",
    "log_anchor": "log_expansion_point",
}
_VARIANCE_PRIOR = {
    "columns": "column_count",
    **_nest_members("trend", "trend", _PARAMETER),
    **_nest_members("spread", "log_variance_variance", _PARAMETER),
    "count": "included_count",
    **_map_unchanged("gram information"),
}
_VARIANCE_PRIOR_BLOCK = {
    **_nest_members("variance", "variance", _VARIANCE),
    "weight": "inclusion_mask",
    **_map_unchanged("shape scale mean basis offset"),
}
_EXPERIMENT = {
    "genes": "gene_count",
    "count": "included_count",
    **_nest_members("dye_effect", "dye_effect", _PARAMETER),
    **_nest_members("gene_mean", "gene_mean", _PARAMETER),
    **_nest_members("gene_variance", "gene_variance", _PARAMETER),
}
_PHASES = _map_unchanged("value step")
_TRANSPORT = _map_unchanged("count mean precision stretch_rate proposal_count accepted_count")
_COMMON = _map_unchanged(
    "sums generators.a generators.b generators.c generators.counter clock.sweeps clock.warmup "
    "cpu_seconds.warmup cpu_seconds.sample first_sweeps output_indices deviations "
    "blocks.log2_ratio"
)

# By kernel family. The checksums are stored as "checksums.<parameter>".
MEMBER_PATHS: dict[str, Paths] = {
    "channel": {
        **_COMMON,
        **_nest_members("shared.comparison", "shared.comparison", _EXPERIMENT),
        **_nest_members("shared.calibration", "shared.calibration", _EXPERIMENT),
        **_nest_members("shared.ratio", "shared.ratio", _map_unchanged("mean variance shape")),
        **_nest_members("shared.noise", "shared.noise", _VARIANCE_PRIOR),
        **_nest_members("blocks.noise", "blocks.noise", _VARIANCE_PRIOR_BLOCK),
        **_nest_members("blocks.ratio_variance", "blocks.ratio_variance", _VARIANCE),
        "blocks.arrays": "blocks.array_count",
        "blocks.log_half_arrays": "blocks.log_half_array_count",
        "blocks.least_rss": "blocks.min_rss",
        "blocks.own_dye": "blocks.dye_effect_estimate",
        "blocks.oriented": "blocks.oriented_mean",
        **_map_unchanged(
            "blocks.intensity blocks.leverage blocks.imbalance blocks.prior_scale "
            "blocks.gene_effect blocks.conditional_mean blocks.conditional_sd "
            "blocks.mean_slope blocks.sd_slope blocks.sd_factor shared.lazy_block_count"
        ),
        **_nest_members("blocks.phases", "blocks.phases", _PHASES),
        **_nest_members("shared.transport", "shared.transport", _TRANSPORT),
    },
    "tseng": {
        **_COMMON,
        "shared.genes": "shared.gene_count",
        "blocks.arrays": "blocks.array_count",
        "blocks.oriented": "blocks.oriented_mean",
        **_map_unchanged(
            "blocks.rss blocks.shape blocks.scale blocks.variance blocks.exponent blocks.width "
            "blocks.inverse_gamma blocks.has_one_shape"
        ),
        **_nest_members("blocks.radius", "blocks.radius", _PHASES),
        **_nest_members("blocks.angle", "blocks.angle", _PHASES),
    },
    "mixture": {
        **_COMMON,
        "shared.genes": "shared.gene_count",
        "shared.components": "shared.component_count",
        "shared.slabs": "shared.slab_variances",
        **_nest_members("shared.weights", "shared.weights", _PARAMETER),
        "shared.weights.typical": "shared.weights.running_mean",
        **_nest_members("shared.inflation", "shared.inflation", _PARAMETER),
        **_nest_members("shared.noise", "shared.noise", _VARIANCE_PRIOR),
        **_nest_members("blocks.noise", "blocks.noise", _VARIANCE_PRIOR_BLOCK),
        "blocks.unscaled": "blocks.unscaled_variance",
        "blocks.leaning": "blocks.directional_derivative",
        **_map_unchanged(
            "shared.weights.information blocks.estimate blocks.rss blocks.df blocks.p_null "
            "blocks.shrunk_log2_ratio shared.log_inflation_mean shared.log_inflation_precision "
            "shared.has_precise_variances"
        ),
    },
}
