"""Runs the page's own tests, in web/page/test/, which drive a real Chromium."""

import os
import subprocess

import pytest
from harness import BUILD, REPOSITORY, require


@pytest.mark.parametrize("part", ["page", "charts", "files"])
def test_the_page_in_chromium(xrun, part):
    require(os.environ.get("CHROMIUM", "chromium"))
    result = subprocess.run(
        [REPOSITORY / "tools/web.sh", "node", "--test-reporter=spec", f"test/{part}.test.ts"],
        env=xrun.env | {"XRUN_BUILD": str(BUILD.resolve())},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
