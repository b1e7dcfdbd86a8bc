"""Composing a config and expanding a sweep, beside real Hydra on the same tree."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.measure import XRUN, Report, seconds

GROUPS = ["data", "model", "optimizer", "schedule", "callbacks", "logger", "trainer", "paths"]
OVERRIDES = ["model=b", "optimizer.k3=0.5", "+extra=[1,2]"]

HYDRA_APP = """\
import hydra
from omegaconf import OmegaConf

@hydra.main(version_base="1.3", config_path="conf", config_name="config")
def main(config):
    print(OmegaConf.to_yaml(config, resolve=True))

main()
"""


def write_tree(root: Path) -> None:
    """About the size of a real project's: 8 groups, 115 values, 17 interpolations."""
    for group in GROUPS:
        (root / "conf" / group).mkdir(parents=True)
        for option in "ab":
            lines = [f"_target_: project.{group}.{option}", *(f"k{n}: {n}.5" for n in range(8))]
            lines += ["sizes: [64, 128, 256]", "seed: ${seed}", "dir: out/${name}/" + group]
            (root / "conf" / group / f"{option}.yaml").write_text("\n".join(lines) + "\n")
    lines = ["defaults:", *(f"  - {group}: a" for group in GROUPS), "  - _self_"]
    lines += ["seed: 1", "lr: 0.1", "name: run_${seed}"]
    (root / "conf/config.yaml").write_text("\n".join(lines) + "\n")
    (root / "app.py").write_text(HYDRA_APP)


def expand(root: Path, jobs: int) -> tuple[float, float]:
    """Seconds and peak megabytes to compose, resolve and print every job."""
    sweep = ["-m", "model=a,b", "lr=range(50)"]
    command = [XRUN, "config", "--json", "--resolve", *sweep, f"seed=range({jobs // 100})"]
    peak = 0
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as process:
        assert process.stdout
        count, line = 0, b""
        for count, line in enumerate(process.stdout, 1):  # noqa: B007
            # The pipe holds fewer lines than this, so the process is still there to be asked.
            if count == jobs - 200:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0])
    elapsed = time.perf_counter() - start
    if count != jobs or json.loads(line)["config"]["name"] != f"run_{jobs // 100 - 1}":
        raise RuntimeError(f"{command} printed {count} jobs, the last as {line!r}")
    return elapsed, peak / 1024


def run(report: Report, scratch: Path) -> None:
    write_tree(scratch)
    ours = [XRUN, "config", "--resolve", *OVERRIDES]
    theirs = [sys.executable, "app.py", *OVERRIDES, "--cfg", "job", "--resolve"]
    if subprocess.check_output(ours, cwd=scratch) != subprocess.check_output(theirs, cwd=scratch):
        raise RuntimeError("xrun and Hydra print different configs")
    # They take turns, so that a slow moment of the machine cannot fall on one of them alone.
    turns = [(seconds(theirs, scratch), seconds(ours, scratch, 7)) for _ in range(15)]
    hydra, xrun = (statistics.median(times) for times in zip(*turns, strict=True))
    report.figure("one config, whole process: Hydra", hydra * 1000, "ms")
    report.figure("one config, whole process: xrun", xrun * 1000, "ms")
    report.at_least("one config: xrun is faster by", hydra / xrun, "times", 50)

    few = 20
    hydra = seconds([sys.executable, "app.py", "-m", f"seed=range({few})"], scratch) - hydra
    report.figure("sweep: Hydra, a job that only prints its config", hydra / few * 1000, "ms/job")
    elapsed, megabytes = expand(scratch, 10_000)
    report.figure("sweep: xrun", elapsed / 10_000 * 1000, "ms/job")
    report.at_most("10,000 jobs composed, resolved and printed", elapsed, "s", 2)
    report.at_most("10,000 jobs: peak memory", megabytes, "MB", 200)
    growth = expand(scratch, 40_000)[0] / 4 / elapsed
    report.at_most("40,000 jobs: time a job, over that at 10,000", growth, "times", 1.25)
