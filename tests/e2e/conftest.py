import pytest

pytest.register_assert_rewrite("harness")

from harness import Xrun  # noqa: E402
from hosts import hosts  # noqa: E402, F401


@pytest.fixture
def xrun(tmp_path, tmp_path_factory):
    runner = Xrun(tmp_path, tmp_path_factory.mktemp("x"))
    yield runner
    runner.close()
