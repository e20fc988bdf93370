"""The paper's results hold on the fixed instances, and the docs list them."""

import re
from pathlib import Path

import pytest

from verification.claims import CLAIMS, SECTIONS

DOCS = Path(__file__).parents[2] / "docs"
# Identities and descriptions of instances, which have no hypothesis to break.
IDS_WITHOUT_CONTROL = (
    "gen.",
    "ex.",
    "ctl.noise",
    "eq26",
    "slides.errors",
    "thm2.slack",
    "ex2.threshold",
    "ongoing.groups",
)


@pytest.mark.parametrize("id", CLAIMS)
def test_claim_passes(results, id):
    result = results[id]
    assert not result.errors
    assert [
        (measurement.label, str(measurement.inequality))
        for measurement in result.measurements
        if not measurement.inequality.holds
    ] == []
    assert result.passed
    assert result.instance_count > 0
    assert result.control_count > 0 or id.startswith(IDS_WITHOUT_CONTROL)
    if not result.claim.random:
        assert result.backends in ([], ["fps_admm", "fps_cvx"])


def test_each_false_statement_has_a_proved_counterexample(results):
    false_ids = {id for id, claim in CLAIMS.items() if claim.verdict == "false"}
    assert {id for id, result in results.items() if result.counterexample_proved} == false_ids


@pytest.mark.parametrize("id", ["thm1.subset", "thm1.repaired", "thm1.eq9", "thm1.difference"])
def test_conclusion_is_proved_on_every_instance(results, id):
    assert results[id].proved_instance_count == results[id].instance_count


def test_claim_ids_are_unique():
    assert sum(map(len, SECTIONS.values())) == len(CLAIMS)


def test_each_erratum_has_a_counterexample():
    for claim in CLAIMS.values():
        has_counterexample = any(part.role == "counterexample" for part in claim.tests)
        assert has_counterexample == (claim.verdict != "true"), claim.id


def test_docs_list_every_claim():
    documented_ids = set(
        re.findall(r"`([^`\n]+)`", (DOCS / "theorems.md").read_text(encoding="utf-8"))
    )
    assert set(CLAIMS) - documented_ids == set()


def test_errata_list_every_repaired_claim():
    documented_ids = set(
        re.findall(r"`([^`\n]+)`", (DOCS / "errata.md").read_text(encoding="utf-8"))
    )
    assert {id for id, claim in CLAIMS.items() if claim.verdict != "true"} - documented_ids == set()
