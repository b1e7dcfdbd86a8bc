"""What is too slow for CI: a whole build in a clone, and the archive with the trainer.

Run it with `./dev test tests/release`. It clones what is committed.
"""

import shutil
import subprocess

import pytest
from harness import REPOSITORY, json_lines, output_of
from installed import unpack, without_the_build


def best_accuracy_of_the_main_job(prefix, folder):
    folder.mkdir()
    xrun = prefix / "bin/xrun"
    job = without_the_build(xrun, "train", "lr=0.1,0.01", "trainer.gpus=4", "-m")
    output_of(*job, cwd=folder, env={"PATH": "/usr/bin:/bin"})
    runs = json_lines(output_of(xrun, "ls", "--json", cwd=folder))
    return max(run["metrics"]["test/accuracy"] for run in runs)


@pytest.mark.timeout(3600)
def test_a_clone_installs_and_packages_and_is_then_not_needed(tmp_path):
    clone = tmp_path / "clone"
    output_of("git", "clone", REPOSITORY.as_uri(), clone)
    output_of(clone / "dev", "install", "installed", cwd=tmp_path)
    written = subprocess.check_output([clone / "dev", "package"], text=True).split()
    small, large, wheel = (shutil.move(archive, tmp_path) for archive in written)
    shutil.rmtree(clone)

    assert wheel.endswith("-manylinux_2_28_x86_64.whl")
    assert not (unpack(small, tmp_path / "small") / "bin/xrun-train").exists()
    unpack(large, tmp_path / "unpacked")
    for name in ("installed", "unpacked"):
        assert best_accuracy_of_the_main_job(tmp_path / name, tmp_path / f"{name}-work") >= 0.95
