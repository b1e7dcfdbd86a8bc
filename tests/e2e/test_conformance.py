"""xrun against results recorded from real Hydra."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
XRUN = Path(os.environ["XRUN_BUILD"], "bin", "xrun")
SHARED = Path(os.environ.get("XRUN_SHARED", ROOT.parent / "shared"))


def check(*arguments):
    command = [sys.executable, ROOT / "tests/conformance/check", *arguments, XRUN]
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
