import shutil

import pytest

import featloom
from featloom import Price
from featloom.interface.cli.main import main
from support.model import FakeModel
from support.reviews import DETAIL, TONE, ScriptedArchitect, label_of, quick, reviews
from support.server import LoopbackServer


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("featloom.interface.applying.CHUNK_ROWS", 100)


@pytest.fixture
def command():
    """Runs `featloom apply SOURCE new.csv --out out.csv`, and gives its status."""

    def run(source, *options):
        with pytest.raises(SystemExit) as ended:
            main(["apply", str(source), "new.csv", "--out", "out.csv", "--set", "n_jobs=1", *options])
        return ended.value.code

    return run


@pytest.fixture(scope="session")
def mined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined") / "run"
    return featloom.discover(reviews(800), "review", "helpful", settings=quick(), run_dir=folder, progress=False)


@pytest.fixture(scope="session")
def listening():
    with LoopbackServer(FakeModel(label=label_of)) as server:
        yield server


@pytest.fixture
def server(listening, no_real_endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", listening.url)
    listening.requests.clear()
    listening.batches.created.clear()
    listening.batches.hold, listening.fault, listening.key = False, None, None
    return listening


@pytest.fixture(scope="session")
def priced():
    """Settings under which the model "labeller" costs about a cent for a hundred texts."""
    return quick(
        iterations=1, proposals=2, max_features=2, check_packing=False, prices={"labeller": Price(input=3, output=0)}
    )


@pytest.fixture(scope="session")
def paid_once(listening, priced, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paid") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", listening.url)
        plugins = {"architect": ScriptedArchitect([TONE, DETAIL]), "extractor": "labeller"}
        featloom.discover(reviews(), "review", "helpful", **plugins, settings=priced, run_dir=folder, progress=False)
    return folder


@pytest.fixture
def paid(paid_once, server, tmp_path):
    """A copy of a run whose labels came from the loopback model."""
    return shutil.copytree(paid_once, tmp_path / "paid")
