import shutil
import tempfile

import pytest

from featloom.interface.cli.main import main
from support.reviews import quick, search


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """A finished search of two iterations with plug-ins. Tests that change its folder take `copied`."""
    return search(run_dir=tmp_path_factory.mktemp("unbroken") / "run")


@pytest.fixture(scope="session")
def longer():
    """The same search, given three iterations from the start."""
    return search(settings=quick(iterations=3))


@pytest.fixture
def copied(unbroken, tmp_path):
    return shutil.copytree(unbroken.run_dir, tmp_path / "copy")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(monkeypatch, tmp_path_factory, tmp_path):
    """A run that is given no folder may be kept, under the working folder or the temporary one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))


@pytest.fixture
def cli(capsys):
    """Run a command in this process, check its exit status, and give what it printed."""

    def run(*words, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main([str(word) for word in words])
        printed = capsys.readouterr()
        assert exited.value.code == status, printed.err
        return printed

    return run
