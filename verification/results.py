"""The results of the checks, and the criteria for passing."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from .claims.check import Curve
from .claims.claim import Claim, Role
from .models import Inequality


@dataclass(frozen=True)
class Measurement:
    """One inequality that a test required, and the back end behind it, if any."""

    role: Role
    label: str
    inequality: Inequality
    backend: str | None

    @property
    def severity_key(self) -> tuple[bool, float]:
        """A key by which failures sort first, and then the values nearest to their bounds."""
        inequality = self.inequality
        size = abs(inequality.value) + abs(inequality.bound) + inequality.tol
        return inequality.holds, inequality.margin / size if 0 < size < np.inf else 0.0


@dataclass
class Trial:
    """The result of one test on one case."""

    role: Role
    hypotheses_met: bool = False
    proved: bool = False  # The test went through a proof, which counts only if the trial passed.
    measurements: list[Measurement] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether the case met the hypotheses, nothing raised, and every measurement held."""
        return (
            self.hypotheses_met
            and not self.errors
            and all(measurement.inequality.holds for measurement in self.measurements)
        )


@dataclass
class ClaimResult:
    """A claim, and all its trials."""

    claim: Claim
    trials: list[Trial] = field(default_factory=list)

    @property
    def attempted_count(self) -> int:
        """How many cases the conclusion was tried on."""
        return sum(trial.role == "conclusion" for trial in self.trials)

    @property
    def instance_count(self) -> int:
        """How many of them met the hypotheses."""
        return sum(trial.role == "conclusion" and trial.hypotheses_met for trial in self.trials)

    @property
    def proved_instance_count(self) -> int:
        """On how many of them the conclusion was proved, rounding included."""
        return sum(
            trial.role == "conclusion" and trial.proved and trial.passed for trial in self.trials
        )

    @property
    def counterexample_proved(self) -> bool:
        """Whether the claim has a counterexample that was proved, hypotheses included."""
        return any(
            trial.role == "counterexample" and trial.proved and trial.passed
            for trial in self.trials
        )

    @property
    def proof_summary(self) -> str:
        """What was proved, as text; empty if nothing was."""
        conclusion = (
            f"the conclusion on {self.proved_instance_count} of {self.instance_count} instances"
        )
        parts = {
            "the counterexample": self.counterexample_proved,
            conclusion: self.proved_instance_count,
        }
        return ", and ".join(text for text, is_proved in parts.items() if is_proved)

    @property
    def measurements(self) -> list[Measurement]:
        """The worst case of each measured quantity."""
        worst: dict[tuple[str, str], Measurement] = {}
        for measurement in (
            measurement for trial in self.trials for measurement in trial.measurements
        ):
            key = measurement.role, measurement.label
            worst[key] = min(
                worst.get(key, measurement),
                measurement,
                key=lambda measurement: measurement.severity_key,
            )
        return list(worst.values())

    @property
    def primary_measurement(self) -> Measurement | None:
        """The worst case of the first quantity that the conclusion measures."""
        return next(
            (measurement for measurement in self.measurements if measurement.role == "conclusion"),
            None,
        )

    @property
    def control_count(self) -> int:
        """How many negative controls and counterexamples passed."""
        return sum(trial.role != "conclusion" and trial.passed for trial in self.trials)

    @property
    def curves(self) -> list[Curve]:
        """The curves that the report plots."""
        return [curve for trial in self.trials for curve in trial.curves]

    @property
    def backends(self) -> list[str]:
        """The packages whose solvers were called."""
        return sorted(
            {
                measurement.backend
                for trial in self.trials
                for measurement in trial.measurements
                if measurement.backend
            }
        )

    @property
    def errors(self) -> list[str]:
        """The exceptions, and the tests that had no case that met their hypotheses."""
        counts = Counter(error for trial in self.trials for error in trial.errors)
        errors = [f"{error} ({n} times)" if n > 1 else error for error, n in counts.items()]
        if not self.instance_count and not errors:
            errors.append("no instance met the hypotheses")
        unmet_trials = (
            trial
            for trial in self.trials
            if trial.role != "conclusion" and not (trial.hypotheses_met or trial.errors)
        )
        return errors + [
            f"a {trial.role} did not meet its own hypotheses" for trial in unmet_trials
        ]

    @property
    def passed(self) -> bool:
        """Whether every test had an instance, none raised, and every measurement held."""
        return not self.errors and all(
            measurement.inequality.holds for measurement in self.measurements
        )
