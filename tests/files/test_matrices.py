"""Files that hold S."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

S = [[1, 0.5, -0.25], [0.5, 1, 0.1], [-0.25, 0.1, 1]]
FORMS = {
    "header": "a,b,c\n1,.5,-.25\n.5,1,.1\n-.25,.1,1\n",
    "both names": ",a,b,c\na,1,.5,-.25\nb,.5,1,.1\nc,-.25,.1,1\n",
    "lower triangle": ",a,b,c\na,1,,\nb,.5,1,\nc,-.25,.1,1\n",
    "upper triangle": ",a,b,c\na,1,.5,-.25\nb,,1,.1\nc,,,1\n",
    "typed triangle": ",a,b,c\na,1\nb,.5,1\nc,-.25,.1,1\n",
    "sorted rows": ",a,b,c\nc,-.25,.1,1\na,1,.5,-.25\nb,.5,1,.1\n",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_matrix_layouts_are_equal(read, text):
    table = read(text, matrix=True)
    assert table.variables == ["a", "b", "c"]
    assert_array_equal(table.values, S)


@pytest.mark.parametrize("names", [[0, 1, 2], [1, 2, 3], [900, 902, 950], [0.5, 1.5, 2.5]])
def test_matrix_with_numeric_names(read, names):
    table = read(pd.DataFrame(S, names, names).to_csv(), matrix=True)
    assert table.variables == list(map(str, names))
    assert_array_equal(table.values, S)


def test_matrix_without_names(read):
    assert_array_equal(read(FORMS["header"].removeprefix("a,b,c\n"), matrix=True).values, S)


@pytest.mark.parametrize("text", [*FORMS.values(), "a,b\n40,7\n7,9\n"], ids=[*FORMS, "covariance"])
def test_matrix_without_option_raises(read, text):
    with pytest.raises(ValueError, match="--matrix"):
        read(text)


def test_asymmetric_square_table_is_samples(read):
    assert read("a,b,c\n1,5,2\n4,1,7\n3,3,9\n").values.shape == (3, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,5\n5,6\n", "3 rows and 2 columns"),
        ("a,b\n1,.5\n.4,1\n", "'a' and 'b' have 0.5 on one side of the diagonal and 0.4"),
        ("a,b\n1,\n,1\n", "no entry for 'a' and 'b'"),
    ],
)
def test_invalid_matrix_raises(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, matrix=True)


def test_matrix_with_significance_stars_and_dashes(read):
    text = ",a,b,c\na,--,,\nb,.5**,--,\nc,-.25*,.1,--\n* p < .05\n"
    assert_array_equal(read(text, matrix=True).values, S)
