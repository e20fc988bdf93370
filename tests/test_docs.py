"""The examples in the docs print what they show, and the links resolve."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer

from fps_admm.cli import main

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def get_page_name(page):
    return page.name


@pytest.fixture
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    with pyplot.rc_context({"figure.dpi": 30}):
        yield tmp_path
    pyplot.close("all")


@pytest.mark.usefixtures("temporary_working_directory")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=get_page_name
)
def test_every_python_block_prints_its_text_block(page, capsys):
    text, namespace = page.read_text("utf-8"), {}
    examples = EXAMPLE.findall(text)
    assert len(examples) == text.count("```python")
    for code, expected_output in examples:
        exec(code, namespace)
        assert capsys.readouterr().out.split() == expected_output.split(), code


def test_readme_fit_commands_run(temporary_working_directory, capsys):
    load_breast_cancer(as_frame=True).data.to_csv("table.csv")
    commands = re.findall(r"\.venv/bin/fantope (fit.*)", README.read_text("utf-8"))
    assert len(commands) == 2
    for command in commands:
        assert main(shlex.split(command)) == 0
        assert "PC1" in capsys.readouterr().out
    assert (temporary_working_directory / "results" / "report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_every_link_resolves(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{file}#{anchor}"


def test_every_image_is_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    images = {path.name for path in (ROOT / "docs" / "img").iterdir()}
    assert images == set(re.findall(r"img/([\w.-]+)\)", text))
