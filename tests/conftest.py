import os
from pathlib import Path
from types import SimpleNamespace

os.environ |= {
    "OMP_NUM_THREADS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_ENDPOINT": "http://127.0.0.1:9",
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
}

import generated
import pytest
from hypothesis import settings
from loopback import Hub

from zoo.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
REAL_DATA = Path(os.environ["ZOO_DATA"]).resolve() if os.environ.get("ZOO_DATA") else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("real") and not (REAL_DATA and REAL_DATA.is_dir()):
        pytest.skip("set ZOO_DATA to the folder of real corpora")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    for name in ("ZOO_CACHE", "HF_HOME", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp(name))


@pytest.fixture(autouse=True)
def empty_working_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_real = request.node.get_closest_marker("real")
    monkeypatch.setenv("ZOO_DATA", str(REAL_DATA) if is_real else "")


@pytest.fixture
def command(capsys):
    """Run `zoo` in this process. By default it must succeed."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def hub():
    with Hub() as server:
        yield server


@pytest.fixture(scope="session")
def vowels(tmp_path_factory):
    return generated.vowel_folder(tmp_path_factory.mktemp("vowels"))


@pytest.fixture(scope="session")
def xrmb(tmp_path_factory):
    return generated.xrmb(tmp_path_factory.mktemp("xrmb"))
