import pytest
from fake_gpus import fake_gpus
from harness import Xrun


@pytest.fixture
def xrun(tmp_path, tmp_path_factory):
    """On a machine with four GPUs."""
    runner = Xrun(tmp_path, tmp_path_factory.mktemp("x"))
    fake_gpus(runner, *"ABCD")
    yield runner
    runner.close()
