import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Xrun  # noqa: E402
from hosts import hosts  # noqa: E402, F401

# A shell ignores SIGINT in what it starts in the background, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def xrun(tmp_path, tmp_path_factory):
    runner = Xrun(tmp_path, tmp_path_factory.mktemp("x"))
    yield runner
    runner.close()
