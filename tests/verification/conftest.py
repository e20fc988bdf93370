import pytest

from verification.__main__ import main
from verification.claims import CLAIMS
from verification.runner import run_claims


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send the users of ``results`` to one worker, so that the claims run once."""
    for item in items:
        if "results" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.xdist_group("claims"))


@pytest.fixture(scope="session")
def results():
    """The quick run of every claim, by id."""
    return {result.claim.id: result for result in run_claims(CLAIMS.values())}


@pytest.fixture
def command(capsys):
    """Run ``python -m verification``, and return its status, output and messages."""

    def run_main(*argv):
        try:
            status = main([str(argument) for argument in argv])
        except SystemExit as exit_request:
            status = exit_request.code
        return status, *capsys.readouterr()

    return run_main
