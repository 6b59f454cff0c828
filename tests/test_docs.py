"""The manual's code runs as it is printed. Its models are a fake one on a loopback port."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import click
import pytest

import featloom
from featloom.interface.cli.main import featloom as commands
from support.model import FakeModel, iteration_of
from support.reviews import DELIVERY, DETAIL, TONE, label_of, reviews
from support.server import LoopbackServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """A block that needs a real service, or a package that the tests lack, is fenced as `python notest`."""
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    reviews().to_csv(folder / "reviews.csv", index=False)
    reviews(50, seed=1).drop(columns="helpful").to_csv(folder / "new_reviews.csv", index=False)
    settings = featloom.Settings(iterations=2, report=False)
    featloom.discover(reviews(), "review", "helpful", settings=settings, run_dir=folder / "runs" / "reviews")
    return folder


@each([page for page in PAGES if blocks(page, "python")])
def test_a_pages_python_runs_from_top_to_bottom(path, readers_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "reader"))
    names = {
        "__name__": "__main__",
        "featloom": featloom,
        "table": reviews(),
        "new_rows": reviews(50, seed=1).drop(columns="helpful"),
        "result": featloom.load("runs/reviews"),
    }
    proposals = [definition.to_json() for definition in (TONE, DETAIL, DELIVERY)]
    with LoopbackServer(FakeModel(lambda prompt: proposals * (iteration_of(prompt) == 1), label_of)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "for the loopback server")
        monkeypatch.setenv("MPLBACKEND", "agg")
        for number, block in enumerate(blocks(path, "python"), 1):
            exec(compile(block, f"{path.name}, block {number}", "exec"), names)


@each(sorted(ROOT.glob("docs/examples/*.py")))
def test_an_example_finds_features_that_help(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    assert "The text helped." in capsys.readouterr().out


def test_the_manuals_commands_have_the_options_that_it_gives_them():
    shown = "\n".join(block for page in PAGES for block in blocks(page, "(?:sh|console)")).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?featloom (.*)", shown, re.MULTILINE)
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        try:
            commands.commands[name].make_context(name, list(words))
        except click.UsageError as error:
            pytest.fail(f"featloom {name} {shlex.join(words)}: {error.format_message()}")


def test_the_reference_lists_every_setting_and_command():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    wanted = [
        *(f"| `{name}` |" for name in featloom.Settings.model_fields),
        *(f"| `featloom {name}" for name in commands.commands),
    ]
    assert [name for name in wanted if name not in reference] == []


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
