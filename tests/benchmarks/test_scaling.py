from verification.__main__ import main


def test_options_select_calls_and_sizes(capsys):
    assert main(["scaling", "--sizes", "small", "--only", "SparseComponents"]) == 0
    header, sizes, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (header, sizes[-1]) == (["seconds", "small"], "100,50,2")
    assert [row[1] for row in rows] == ["numbers", "auto"]
    assert all(float(row[-1]) > 0 for row in rows)
