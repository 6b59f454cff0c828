import pytest

from support.paying import Servers, reviewer
from support.reviews import reviews


@pytest.fixture
def servers():
    with Servers(reviewer()) as both:
        yield both


@pytest.fixture
def default_server(monkeypatch):
    """Stands where OpenAI would, with a key in the environment."""
    with Servers(reviewer()) as both:
        monkeypatch.setenv("OPENAI_BASE_URL", both.extractor.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-default-0123456789")
        yield both.extractor


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The usual short search with nothing in its way, and its servers, which stay up."""
    with Servers(reviewer()) as both:
        result = both.search(tmp_path_factory.mktemp("clean"))
        both.billed, both.counted = both.usd, both.totals
        yield result, both


@pytest.fixture
def run_command(tmp_path):
    """The words of the usual short search, but for its models."""
    reviews().to_csv(tmp_path / "reviews.csv", index=False)
    words = ["run", tmp_path / "reviews.csv", "--text", "review", "--target", "helpful", "--out", tmp_path / "my run"]
    words += ["--iterations", 2, "--proposals", 4, "--max-features", 3]
    return words + [f"--set={each}" for each in ("folds=2", "n_jobs=1", "report=false", "check_packing=false")]
