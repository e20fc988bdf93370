"""The results of the checks as one self-contained page."""

from importlib.resources import files

from fps_admm.html import encode_figure, render_page

from .claims import SECTIONS
from .claims.check import CONFIDENCE_LEVEL
from .plots import draw_figure
from .results import ClaimResult


def render_report(results: list[ClaimResult], *, full: bool, seed: int) -> str:
    """Return the page: a summary, the plots, and every claim with its measurements."""
    by_id = {result.claim.id: result for result in results}
    sections = {
        title: [by_id[claim.id] for claim in claims if claim.id in by_id]
        for title, claims in SECTIONS.items()
    }
    figures = [
        (result.claim, encode_figure(draw_figure(result.claim.plot, result.curves)))
        for result in results
        if result.claim.plot and result.curves
    ]
    return render_page(
        "Sparsistency and agnostic inference in sparse PCA: the results, checked",
        files("verification").joinpath("report.html").read_text(encoding="utf-8"),
        results=results,
        sections=sections,
        figures=figures,
        full=full,
        seed=seed,
        confidence=f"{CONFIDENCE_LEVEL:.0%}",
    )
