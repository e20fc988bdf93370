"""The thresholds of the solver's heuristics. None affects the validity of a gap, only its cost.

Three terms recur. The *threshold eigenvalue* is theta of Lemma 1: eigenvalues below it have no
weight. The *gap ratio* is the duality gap over the gap that is required. The *natural step* is the
size of an entry of D over that of an entry of H.
"""

from dataclasses import dataclass

from ..linalg.matrix import MAX_DENSE_SIZE, MAX_DENSIFY_SIZE


@dataclass(frozen=True)
class Settings:
    """Tests lower the sizes, so that problems small enough for CVXPY run the large-scale code."""

    # Screening.
    max_densify_size: int = MAX_DENSIFY_SIZE  # Of an implicit S that is converted to an array.
    tile_size: int = 512  # Side of the blocks in which S is scanned.
    max_scan_error: float = 2e-3  # Of a float32 cosine. Above it, too many pairs would pass.
    dense_graph_size: int = 300  # Up to this size, the thresholded graph is dense.
    max_sparse_density: float = 0.05  # Above that size, it is sparse up to this density.
    density_sample_size: int = 64  # Rows from which that density is estimated.
    lookahead_per_variable: int = 20  # Pairs that a scan caches for lower values of rho.
    max_lookahead_pairs: int = 500_000
    lookahead_fraction: float = 0.95  # Of those, kept once their strengths are exact.

    # The working set.
    full_set_size: int = 220  # Up to this many linked variables, it holds them all.
    full_set_fraction: float = 0.8  # It also does if it would hold this fraction of them.
    min_initial_size: int = 140
    initial_size_factor: float = 2.0  # Over the participation ratio of the leading eigenvectors.
    expected_growth: int = 3  # The final size of a large set over its initial size.
    initial_eigen_steps: int = 4  # Of the eigensolver, to find those vectors.
    initial_tol: float = 1e-2  # For an initial set, which is likely to change.
    warm_start_tol: float = 1e-3  # For a set from a warm start.
    growth_range: tuple[float, float] = (0.3, 1.0)  # Variables added, relative to the set.
    growth_coverage: float = 0.85  # Of the leading eigenvectors' outside weight, the part to add.
    max_outside_gap: float = 0.15  # The fraction of the gap that outside variables may cause.
    max_outside_leverage: float = 0.2  # That an outside variable may appear to have, over tol.
    gap_after_growth: float = 0.1  # A grown set is solved to this fraction of the outside gap.
    inner_tol_factor: float = 0.9  # The fraction of the tolerance that the set's own gap may take.
    inner_tol_decay: float = 0.7  # It is multiplied by this if the whole gap is still too large,
    min_inner_tol_factor: float = 0.1  # down to this.

    # The dual extension.
    extension_steps: float = 3  # For each digit of tol.
    bound_error: float = 0.05  # Allowed in an estimated bound, over the working set's gap.
    early_exit_errors: float = 6  # An estimate stops this many errors above the set's own bound.
    decoupled_range: float = 0.3  # Below the threshold eigenvalue, relative to its height.
    coupling_error: float = 0.3  # The fraction of `bound_error` that coupled rows may cause.
    decoupling_ridge: float = 0.1  # Its minimum, over the root of tol.
    compaction_fraction: float = 0.7  # Converged rows are removed when fewer than this remain.
    outside_vectors: int = 3  # Ritz vectors for the spectrum outside the working set.

    # Pruning.
    leverage_cutoff: float = 4e-3  # Over tol**0.75. Below it, a leverage counts as zero.
    pruning_cutoffs: tuple[float, ...] = (1.0, 0.4, 0.1, 0.0)  # Multiples of it, tried in turn.
    pruning_cost: float = 0.3  # The fraction of the tolerance that pruning may always cost.
    stationarity_margin: float = 1.1  # For the error in H's eigenvectors, when a row must be kept.

    # ADMM.
    relaxation: float = 1.8
    check_interval: int = 10  # Iterations between evaluations of the gap.
    symmetrize_interval: int = 40  # Iterations between removals of the iterate's asymmetry.
    initial_step: float = 0.2  # Over the natural step. A small one finds the eigenvectors soonest.
    step_exponent: float = 0.3  # On the ratio of the gap's two parts. With 0, the step is fixed.
    min_step_change: float = 1.3  # A smaller one does not justify resetting the acceleration.
    max_step_decrease: float = 0.5  # The least factor of one change.
    step_damping: int = 300  # Iterations after which the logarithm of a change is halved.
    stall_iterations: int = 500  # At least this many without progress are a stall.
    progress_factor: float = 0.75  # Progress is a gap that has fallen to this fraction.
    max_float64_size: int = 64  # Above this size, the iteration is in float32 while that suffices.
    float32_error: float = 2e-6  # The relative error to allow for in a float32 eigenvalue.
    symmetric_update_rank: int = 40  # From this rank, flops matter more than cache misses.
    small_block_size: int = 64  # Up to this size, every iteration is extrapolated.
    max_anderson_size: int = 1800  # Up to this size, one in every `anderson_interval` is.
    anderson_interval: int = 5
    anderson_memory: tuple[int, int] = (12, 4)  # For a small block, and for any other.

    # When to anneal the step: see `should_anneal`.
    adaptive_budget: float = 1.8  # The adaptive step's iterations, over those of an annealing.
    annealing_tol_range: tuple[float, float] = (5e-6, 1.5e-3)  # In which annealing is efficient.
    fallback_iterations: int = 200  # Outside that range, the adaptive step first gets this many.
    max_annealing_gap: float = 0.2  # Above this relative gap, a large step would freeze X.
    high_rank_factor: float = 3  # From a start of this many times rank k,
    high_rank_rate: float = 1.1  # the gap is expected to fall by this factor between checks.

    # The length of an annealing: see `estimate_annealing_length`.
    annealing_iterations: int = 100  # To reach a tol of 1e-4 with 36 Ritz vectors.
    length_tol_exponent: float = 0.4
    length_rank_exponent: float = 0.45
    full_length_gap_ratio: float = 30  # Below this gap ratio, the length shrinks
    length_gap_exponent: float = 0.3  # as this power of it.
    max_length_growth: float = 8  # Over the total length of the earlier annealings.

    # The stages of an annealing.
    stage_iterations: int = 15  # At one step.
    short_stage_iterations: int = 5
    annealing_stage_range: tuple[int, int] = (3, 8)
    stage_anderson_interval: int = 3  # Short enough for several extrapolations in a stage.
    max_step_factor: float = 22  # The first step, over the natural or the current one.
    max_step_stretch: float = 5  # The natural step counts up to this many times, by the length.
    min_step_factor: float = 4  # The last step, over the strength of the weakest component,
    last_step_range: tuple[float, float] = (0.01, 0.12)  # within these times the natural step.
    low_rank_margin: int = 6  # Up to rank k plus this, slow progress indicates a near tie,
    near_tie_step: float = 1 / 8  # so the last step is at most this times the adaptive one.
    max_last_step_stretch: float = 16  # It falls as the root of the relative length, up to this.

    # The two refinements that follow it. A triple is a divisor of its length, and a range.
    dual_refinement_decay: float = 0.3  # Each stage multiplies the step by this.
    dual_stage_count: int = 4
    dual_stage_iterations: tuple[int, int, int] = (8, 5, 40)
    primal_stage_count: tuple[int, int, int] = (13, 2, 12)
    primal_stage_iterations: tuple[int, int, int] = (24, 5, 250)
    primal_step_range: tuple[float, float] = (10, 100)  # At least, over the natural step.
    primal_refinement_step: float = 60  # The last step, over the weakest strength divided by tol.
    primal_refinement_cutoff: float = 0.05  # Rows below this times the leverage cutoff are omitted.

    # Eigenvalues.
    full_eigh_size: int = 40  # Up to this size, a full decomposition beats a Krylov step,
    full_eigh_ratio: float = 1.7  # and up to this many times the number of Ritz vectors.
    dense_bound_size: int = 220  # Up to this size, the final bound comes from all eigenvalues,
    dense_bound_ratio: int = 8  # and up to this many times the number of Ritz vectors.
    guard_vectors: int = 3  # Ritz vectors beyond those with weight.
    cluster_width: float = 0.05  # Relative to the threshold eigenvalue. Nearer pairs are no guards.
    missed_gap_fraction: float = 0.3  # A larger rise in the bound shows a missed eigenvalue.
    negative_ratio: float = 2  # Eigenvalues below minus this times the threshold are tracked,
    max_negative_vectors: int = 12  # up to this many.
    max_vectors: int = 400  # Beyond these, a cluster of eigenvalues is not resolved.
    max_eigen_steps: int = 60  # Of LOBPCG, for one estimate.
    residual_tol: float = 0.5  # Over a Ritz value's distance below the threshold eigenvalue,
    residual_floor: float = 0.03  # or over that eigenvalue.
    complement_fraction: float = 0.8  # The bound to verify, from the last Ritz value up to it.
    max_bound_attempts: int = 5  # At the randomized bound, before all eigenvalues are computed.

    # Searches. Their coordinate is the depth that `Bracket` defines.
    coarse_tol: float = 1e-2  # For the solves that only choose the next rho.
    coarse_max_iter: int = 200  # Among near ties, more would hardly change their support size.
    coarse_leverage_factor: float = 5  # Over the cutoff. Smaller leverages usually end at zero.
    coarse_size_range: tuple[float, float] = (0.92, 0.975)  # Their target, over `max_features`.
    mixture_ratio: float = 2.5  # Support size over mean size. On expression data it is below 2.
    initial_linked_factor: float = 2.0  # The first rho links this many times `max_features`.
    initial_slope: float = 0.5  # Of log(size) against depth, until two trials measure it.
    min_slope_distance: float = 0.3  # Between trials that are nearer in depth, noise dominates.
    min_slope: float = 0.05
    interpolation_range: tuple[float, float] = (0.2, 0.8)  # Of a trial's position in the bracket.
    max_depth_step: float = 2.5  # A solution that is far too large is slow to compute.
    jump_width: float = 0.05  # A change of size within this depth counts as a jump.
    max_prediction_error: float = 0.12  # In log(size), of a trial from which rho is interpolated.
    max_start_ratio: float = 1.7  # A solution this many times too large is a poor warm start.
    max_coarse_trials: int = 60
    max_full_trials: int = 60
    max_search_iterations: int = 1500  # Of full solves. Then an overshoot counts as a jump.
    max_search_set_size: int = 1000  # Beyond a working set of this size,
    max_search_set_ratio: float = 8  # and of this many times the support, a search is restricted.
    radius_ratio: float = 1.25  # The start for (14) has an l1 norm within this factor of radius,
    max_radius_trials: int = 8  # unless this many trials do not find one.
    min_pca_radius: float = 0.1  # Over p. PCA's l1 norm is seldom lower.
    initial_multiplier: float = 0.3  # For a start at rho = 0, over the largest rho.

    # Memory.
    max_dense_size: int = MAX_DENSE_SIZE  # Side of the largest dense matrix.
    max_pairs: int = 40_000_000  # In a sparse thresholded graph: 1 GB.

    def add_guard_vectors(self, count: int) -> int:
        """Return the number of Ritz vectors to track when ``count`` have weight."""
        return count + self.guard_vectors + count // 8

    def limit_cluster_vectors(self, cluster_size: int, rank: int, size: int) -> int:
        """Return the number of Ritz vectors to track for a cluster at the threshold eigenvalue."""
        return min(cluster_size + 3, 2 * rank + 16 + size // 40)

    def uses_full_eigh(self, size: int, count: int) -> bool:
        """Return whether a full eigendecomposition is the faster way to ``count`` eigenpairs."""
        return size <= max(self.full_eigh_size, self.full_eigh_ratio * count)

    def compute_leverage_cutoff(self, tol: float, k: float) -> float:
        """Return the leverage below which a variable counts as zero: 4e-6 at the default tol."""
        return self.leverage_cutoff * min(tol, 1e-3) ** 0.75 * min(k, 1)


DEFAULTS = Settings()
