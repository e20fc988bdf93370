import re
import shlex
from argparse import ArgumentParser

import numpy as np
import pandas as pd
import pytest

from fps_admm.cli.input_options import add_input_options
from fps_admm.files import read_table


@pytest.fixture
def read(tmp_path):
    """A function that writes text or bytes to a file, and reads it as a table."""

    def write_and_read(contents, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_table(path, **options)

    return write_and_read


@pytest.fixture(params=["samples in rows", "samples in columns"])
def read_frame(request, read):
    """A function that saves a frame of samples in either orientation, and reads it."""

    def save_and_read(frame, **options):
        if request.param == "samples in rows":
            return read(frame.to_csv(float_format="%.10g"), **options)
        return read(frame.T.to_csv(float_format="%.10g"), transpose=True, **options)

    return save_and_read


@pytest.fixture
def follow_advice():
    """A function that expects an error, and reads again with the first options that it gives."""
    parser = ArgumentParser()
    add_input_options(parser)

    def read_twice(read, contents, cause, **options):
        with pytest.raises(ValueError, match=cause) as error:
            read(contents, **options)
        advice = re.search(r"(--[a-z-]+[ =]('[^']*'|[^ ]*[^ .,]) ?)+", str(error.value))[0]
        given = vars(parser.parse_args(shlex.split(advice)))
        given = {name: value for name, value in given.items() if value != parser.get_default(name)}
        return read(contents, **options | given)

    return read_twice


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def measurements(rng):
    """Positive fractions for 24 samples, S1 to S24, and 12 variables, m1 to m12."""
    values = np.exp(rng.normal(3, 1, 12) + 0.2 * rng.normal(size=(24, 12))).round(2)
    return pd.DataFrame(values, [f"S{i + 1}" for i in range(24)], [f"m{j + 1}" for j in range(12)])
