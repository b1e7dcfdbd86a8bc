"""Every command of docs/tutorial.md, as it stands there."""

import re
import shutil
import statistics
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, PYTHON, REPOSITORY, commands_in, json_lines, output_of


def test_the_commands_lead_from_old_runs_to_a_table_and_a_figure(xrun):
    shutil.copytree(REPOSITORY / "examples" / "tutorial", xrun.folder, dirs_exist_ok=True)
    env = xrun.env | {"PATH": f"{BUILD / 'bin'}:{Path(PYTHON).parent}:{xrun.env['PATH']}"}
    for command in commands_in(REPOSITORY / "docs" / "tutorial.md"):
        output_of("bash", "-c", command, cwd=xrun.folder, env=env, input="y\n")

    assert sorted(xrun.statuses()) == ["succeeded"] * 24 + ["unknown"] * 3
    search, final, test = (
        json_lines(xrun("ls", name, "--json").stdout) for name in ("lr-search", "final", "test")
    )
    best = xrun.show("lr-search/best")
    assert {run["config"]["lr"] for run in final} == {best["config"]["lr"]}
    assert sorted(run["parent"] for run in test) == sorted(run["id"] for run in final)
    assert all("test/acc" in run["metrics"] for run in test)

    large = [run["metrics"]["val/acc"] for run in final if "model=large" in run["overrides"]]
    row = re.search(r"^large +& +3 & (.*)", (xrun.folder / "table.tex").read_text(), re.M)[1]
    assert f"{statistics.mean(large):.4f} $\\pm$ {statistics.stdev(large):.4f}" in row
    assert len(ElementTree.parse(xrun.folder / "curves.svg").findall("{*}polygon")) == 2

    for run in search + final:
        is_spared = run in final or run["config"]["lr"] == best["config"]["lr"]
        is_kept = is_spared or run["metrics"]["val/acc"] >= 0.8
        assert Path(run["dir"], "last.ckpt").exists() == is_kept
    assert (
        len([*xrun.folder.glob("outputs/**/*.ckpt"), *xrun.folder.glob("multirun/**/*.ckpt")]) == 3
    )
