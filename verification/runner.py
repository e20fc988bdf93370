"""Run claims on their cases."""

import traceback
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from .backends import Backend, create_backends
from .claims.check import Check, UnmetHypothesis
from .claims.claim import CaseFamily, Claim, ClaimTest
from .results import ClaimResult, Measurement, Trial

Job = tuple[ClaimTest, bool, tuple[int, ...]]  # A test, whether it is Monte Carlo, and its seed.


def run_claims(
    claims: Iterable[Claim], *, full: bool = False, seed: int = 0, n_jobs: int = 1
) -> list[ClaimResult]:
    """Run each claim's tests on all their cases, in ``n_jobs`` processes, as joblib counts them.

    A claim's result depends on the seed, and not on ``n_jobs`` or on which other claims are run.
    """
    results = [ClaimResult(claim) for claim in claims]
    jobs_by_family: dict[CaseFamily, list[tuple[ClaimResult, Job]]] = defaultdict(list)
    for result in results:
        claim = result.claim
        for index, claim_test in enumerate(claim.tests):
            seed_sequence = seed, zlib.crc32(claim.id.encode()), index
            jobs_by_family[claim_test.family].append(
                (result, (claim_test, claim.random, seed_sequence))
            )

    # One task runs all the tests that share a case, so that they share the cached solutions too.
    task_results, tasks = [], []
    for family, tests in jobs_by_family.items():
        try:
            cases = list(family(np.random.default_rng(seed), full))
        except Exception as error:
            for result, (claim_test, _, _) in tests:
                result.trials.append(Trial(claim_test.role, errors=[_format_exception(error)]))
            continue
        for index, case in enumerate(cases):
            task_results.append([result for result, _ in tests])
            tasks.append(delayed(_run_case)([job for _, job in tests], case, index, full))

    # A batch sized on quick cases would queue several slow ones behind each other.
    task_outputs = Parallel(n_jobs=n_jobs, batch_size=1, return_as="generator")(tasks)
    # The long run always shows its bar; the short one, only on a terminal.
    progress_bar = tqdm(
        task_outputs, total=len(tasks), unit="case", leave=False, disable=False if full else None
    )
    for trials, case_results in zip(progress_bar, task_results, strict=True):
        for trial, result in zip(trials, case_results, strict=True):
            result.trials.append(trial)
    return results


def _run_case(jobs: list[Job], case: tuple[Any, ...], index: int, full: bool) -> list[Trial]:
    backends = create_backends()
    return [
        run_trial(claim_test, case, backends[:1] if random else backends, (*seed, index), full)
        for claim_test, random, seed in jobs
    ]


def run_trial(
    claim_test: ClaimTest,
    case: tuple[Any, ...],
    backends: list[Backend],
    seed: tuple[int, ...] = (0,),
    full: bool = False,
) -> Trial:
    """Run one test on one case, with each back end in turn. An exception is recorded."""
    trial = Trial(claim_test.role)
    for backend in backends:
        check, name = Check(backend, np.random.default_rng(seed), full), backend.package.__name__
        try:
            claim_test.function(check, *case)
        except UnmetHypothesis:
            continue
        except Exception as error:
            trial.errors.append(f"{name}: " * check.used_solver + _format_exception(error))
        trial.hypotheses_met |= bool(check.measurements)
        trial.proved |= check.proved
        trial.curves += check.curves
        trial.measurements += [
            Measurement(claim_test.role, label, inequality, name if check.used_solver else None)
            for label, inequality in check.measurements
        ]
        if not check.used_solver:
            break
    return trial


def _format_exception(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} [{Path(frame.filename).name}:{frame.lineno}]"
