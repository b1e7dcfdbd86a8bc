"""How ./dev gets micromamba on a machine that has no conda, against a release in a folder."""

import hashlib
import subprocess

import pytest
from harness import REPOSITORY

PROGRAM = b"#!/bin/sh\necho micromamba\n"


@pytest.fixture
def get_manager(tmp_path):
    def run(checksum):
        (tmp_path / "micromamba-linux-64").write_bytes(PROGRAM)
        (tmp_path / "micromamba-linux-64.sha256").write_text(checksum + "\n")
        env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(tmp_path),
            "XRUN_MICROMAMBA_RELEASE": tmp_path.as_uri(),
        }
        # `type` finds nothing, wherever this machine keeps its own.
        script = 'type() { false; }; . tools/environments.sh && got=$(package_manager) && "$got"'
        return subprocess.run(
            ["bash", "-c", script], cwd=REPOSITORY, env=env, capture_output=True, text=True
        )

    return run


def test_micromamba_is_fetched_into_the_cache(get_manager):
    assert get_manager(hashlib.sha256(PROGRAM).hexdigest()).stdout == "micromamba\n"


def test_a_download_with_the_wrong_checksum_is_not_kept(get_manager, tmp_path):
    result = get_manager("0" * 64)

    assert result.returncode != 0
    assert "does not match its checksum" in result.stderr
    assert not list((tmp_path / ".cache" / "xrun" / "bin").iterdir())
