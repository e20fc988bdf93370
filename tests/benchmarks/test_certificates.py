from verification.__main__ import main
from verification.benchmarks import certificates


def test_widening_is_positive_and_within_target(monkeypatch, capsys):
    monkeypatch.setattr(certificates, "time_call", lambda call: (1.0, call()))
    assert main(["certificates", "--size", "60"]) == 0
    rows = capsys.readouterr().out.splitlines()[1:-1]
    assert [0 < float(row.split()[-1]) < 1e-10 for row in rows] == [True] * 5
