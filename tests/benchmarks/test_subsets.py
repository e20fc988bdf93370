from dataclasses import replace

import numpy as np

from verification.benchmarks import subsets


def test_row_lists_missed_targets(monkeypatch):
    monkeypatch.setattr(subsets, "time_call", lambda call: (3.0, call()))
    case = subsets.Case("flat", np.eye(6) + 1, 1, 3, 4.0, 0.01, "precomputed")
    assert subsets.measure_case(case, "tight")[5:] == ["4.00000", "4.0", "closed", "3.00", ""]
    assert subsets.measure_case(replace(case, best_known=4.001), "quick")[-1] == "value, time"
