"""xrun against results recorded from real Hydra."""

import subprocess

import pytest
from harness import PYTHON, REPOSITORY, SHARED, XRUN


def check(*arguments):
    command = [PYTHON, REPOSITORY / "tests/conformance/check", *arguments, XRUN]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "area", ["yaml", "overrides", "defaults", "packages", "interpolation", "sweeps"]
)
def test_recorded_cases(area):
    check("--area", area)


def test_lightning_hydra_template():
    cases = SHARED / "conformance/lightning-hydra-template.jsonl"
    if not cases.exists():
        pytest.skip(f"the template's cases are third-party, and not at {cases}")
    check("--cases", cases)
