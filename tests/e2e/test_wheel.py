"""The wheel, as pip installs it."""

import os
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, PYTHON, REPOSITORY, json_lines, output_of, require_release_build
from installed import ENVIRONMENT, without_the_build

OLDEST = os.environ.get("XRUN_OTHER_PYTHONS", PYTHON).split(":")[0]
LAUNCH = "import os, xrun; print(xrun.launch(os.getenv, 'RANK', ranks=2, gpus_per_proc=0))"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    require_release_build()
    folder = tmp_path_factory.mktemp("wheel")
    return Path(output_of(REPOSITORY / "tools/wheel.sh", BUILD, folder).strip())


def test_it_is_small_and_whole_and_its_tag_is_true(wheel, tmp_path):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 20e6
    output_of(PYTHON, "-m", "wheel", "unpack", wheel, "--dest", tmp_path)  # it checks each digest
    assert "xrun/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert list(tmp_path.glob("*/*.dist-info/licenses/libsqlite-*"))

    # glibc 2.28's own loader binds every symbol, and finds no library of this machine.
    [data] = tmp_path.glob("*/*.data")
    shutil.move(data / "scripts", data / "data/bin")
    glibc = ENVIRONMENT / "x86_64-conda-linux-gnu/sysroot/lib64"
    assert (glibc / "libc.so.6").resolve().name == "libc-2.28.so"
    loader = [glibc / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", glibc]
    program = data / "data/bin/xrun"
    assert output_of(*loader, program, "--version", env={"LD_BIND_NOW": "1"}).startswith("xrun ")
    loaded = re.findall(r"(/\S+) \(0x", output_of(*loader, "--list", program))
    assert loaded and all(path.startswith((str(glibc), str(data))) for path in loaded)


def test_a_fresh_venv_gets_the_command_and_the_module(xrun, wheel):
    venv = xrun.private / "a venv"
    output_of(OLDEST, "-m", "venv", venv)
    pip = [venv / "bin/python", "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    output_of(*pip, "install", "--no-index", wheel)

    def run(*argv):
        env = xrun.env | {"PATH": "/usr/bin:/bin"}
        return output_of(*without_the_build(*argv), cwd=xrun.folder, env=env)

    assert run(venv / "bin/python", "-c", LAUNCH) == "['0', '1']\n"
    code = "import xrun; print(xrun.__file__); xrun.log(loss=xrun.config()['lr'])"
    assert str(venv) in run(
        venv / "bin/xrun", "run", "+lr=2", "--", venv / "bin/python", "-c", code
    )
    assert json_lines(run(venv / "bin/xrun", "metrics", "last", "--json"))[0]["value"] == 2

    output_of(*pip, "uninstall", "--yes", "xrun")
    assert not [path for path in venv.rglob("*") if "xrun" in path.name and path.is_file()]
