"""The claims: one module for each result of the paper and of the slides."""

from collections.abc import Sequence

from . import (
    best_subset,
    clique,
    constrained_form,
    covariance_differences,
    dependent_rows,
    duality,
    elastic_net,
    generators,
    group_penalties,
    high_dimensions,
    lemma1,
    lemma2,
    lemma3,
    minimax,
    relaxation,
    sample_size,
    smoothers,
    tail_bound,
    theorem1,
    theorem2,
    theorem3,
    toy_matrix,
)
from .claim import Claim

_MODULES = (
    lemma1,
    duality,
    elastic_net,
    toy_matrix,
    theorem1,
    covariance_differences,
    lemma2,
    lemma3,
    tail_bound,
    theorem2,
    sample_size,
    dependent_rows,
    clique,
    constrained_form,
    smoothers,
    theorem3,
    high_dimensions,
    minimax,
    best_subset,
    relaxation,
    group_penalties,
    generators,
)

# A section's title is its module's docstring.
SECTIONS = {
    str(module.__doc__).rstrip("."): [c for c in vars(module).values() if isinstance(c, Claim)]
    for module in _MODULES
}
CLAIMS = {claim.id: claim for section in SECTIONS.values() for claim in section}


def select_claims(names: Sequence[str]) -> list[Claim]:
    """Return the claims that ``names`` select, or all. "thm1" also selects "thm1.eq8"."""

    def is_selected(name: str, claim: Claim) -> bool:
        return f"{claim.id}.".startswith(f"{name}.")

    for name in names:
        if not any(is_selected(name, claim) for claim in CLAIMS.values()):
            prefixes = ", ".join(dict.fromkeys(id.split(".")[0] for id in CLAIMS))
            raise ValueError(f"There is no claim {name!r}. The ids start with: {prefixes}.")
    return [c for c in CLAIMS.values() if not names or any(is_selected(n, c) for n in names)]
