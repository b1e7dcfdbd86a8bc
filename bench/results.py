"""The run database: a query of 100,000 runs, the same beside MLflow, and long curves."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

from bench.fixtures.many_runs import RUNS_PER_SWEEP, make_root
from bench.measure import XRUN, Report, seconds

BENCH = Path(__file__).resolve().parent
WHERE = "lr<0.05 and val/accuracy>0.9 and status=succeeded"
TOP_20 = ["ls", "--where", WHERE, "--sort", "-val/accuracy", "--limit", "20"]


def run(report: Report, scratch: Path) -> None:
    root = scratch / "runs"
    make_root(root, 100_000 // RUNS_PER_SWEEP)
    many_runs(report, root)
    beside_mlflow(report, root, scratch)
    metric_lines(report, scratch)
    long_curve(report, scratch)


def xrun(root: Path, *words: str) -> list[str]:
    return [XRUN, words[0], "--root", str(root), *words[1:]]


def rows(command: list[str]) -> list[dict[str, float]]:
    return [json.loads(line) for line in subprocess.check_output([*command, "--json"]).splitlines()]


def expect(what: str, holds: bool) -> None:
    if not holds:
        raise RuntimeError(f"expected {what}")


def many_runs(report: Report, root: Path) -> None:
    report.figure(
        "100,000 runs: first read, with no index", seconds(xrun(root, *TOP_20), root), "s"
    )
    expect(
        "100,000 runs", rows(xrun(root, "sql", "SELECT count(*) n FROM runs")) == [{"n": 100_000}]
    )
    expect("20 rows", len(rows(xrun(root, *TOP_20))) == 20)
    top = seconds(xrun(root, *TOP_20), root, repeats=21)
    report.at_most("100,000 runs: filtered, sorted top 20, whole process", 1e3 * top, "ms", 100)


def beside_mlflow(report: Report, big_root: Path, scratch: Path) -> None:
    root = scratch / "ten-thousand"
    root.mkdir()
    for manifest in sorted(big_root.glob("*/sweep.json"))[: 10_000 // RUNS_PER_SWEEP]:
        (root / manifest.parent.name).symlink_to(manifest.parent)
    top = [row["val/accuracy"] for row in rows(xrun(root, *TOP_20, "--columns", "val/accuracy"))]

    script = 'source ../tools/environments.sh && environment_prefix "$PWD/mlflow.yml"'
    prefix = subprocess.check_output(["bash", "-c", script], cwd=BENCH, text=True).strip()
    quiet = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

    def mlflow(action: str, argument: str) -> bytes:
        peer = [f"{prefix}/bin/python", str(BENCH / "fixtures" / "mlflow_store.py")]
        command = [*peer, action, str(scratch / "mlflow.db"), argument]
        return subprocess.check_output(command, cwd=scratch, env=quiet)

    mlflow("fill", str(root / "xrun.db"))
    found = json.loads(mlflow("search", "8"))
    expect("the same top 20 from MLflow", found["top"] == top and len(top) == 20)
    call = statistics.median(found["times"][1:])
    start = time.perf_counter()
    mlflow("search", "1")
    process = time.perf_counter() - start
    ours = seconds(xrun(root, *TOP_20), root, repeats=21)
    report.figure("10,000 runs: xrun ls, whole process", 1e3 * ours, "ms")
    report.figure("10,000 runs: MLflow's search_runs, the warm call alone", 1e3 * call, "ms")
    report.figure("10,000 runs: MLflow, whole process", 1e3 * process, "ms")
    report.figure("MLflow's whole process / xrun's", process / ours, "times")
    report.at_least("MLflow's warm call / xrun's whole process", call / ours, "times", 20)


def run_with_metrics(root: Path, count: int, spike: int = -1) -> Path:
    """Makes a root with one run, whose `count` lines of metrics are not yet in the index."""
    environment = os.environ | {"XRUN_ROOT": str(root)}
    subprocess.run(
        [XRUN, "run", "--", "true"],
        cwd=root.parent,
        env=environment,
        check=True,
        capture_output=True,
    )
    (root / "xrun.db").unlink()
    metrics = next(root.glob("*/0")) / "metrics.jsonl"
    with metrics.open("w") as file:
        for step in range(count):
            loss = 50 if step == spike else 1 / (1 + step / 1e5) + step * 7919 % 1000 / 1e4
            file.write(
                f'{{"step": {step}, "time": {1.8e9 + step / 64}, "loss": {loss}, "lr": 0.01}}\n'
            )
    return metrics


def metric_lines(report: Report, scratch: Path) -> None:
    count, limit_mb = 3_000_000, 32
    root = scratch / "lines"
    size = run_with_metrics(root, count).stat().st_size
    limited = ["sh", "-c", f'ulimit -d {limit_mb * 1024} && exec "$@"', "sh"]
    taken = seconds([*limited, *xrun(root, "ls")], root)
    last = rows(xrun(root, "sql", "SELECT last_step FROM metrics WHERE key = 'loss'"))
    expect("every line to be read", last == [{"last_step": count - 1}])
    what = f"taking in {size / 1e6:.0f} MB of metrics with {limit_mb} MB of memory"
    report.at_least(what, count / taken, "lines/s", 500_000)


def long_curve(report: Report, scratch: Path) -> None:
    root = scratch / "curve"
    run_with_metrics(root, 1_000_000, spike=654_321)
    plot = xrun(root, "plot", "last", "--metric", "loss", "-o", "loss.svg")
    report.figure("1,000,000 points: taken in and drawn", seconds(plot, scratch), "s")
    report.at_most("1,000,000 points: drawn, whole process", seconds(plot, scratch, 3), "s", 1)
    labels = [text.text for text in ElementTree.parse(scratch / "loss.svg").findall("{*}text")]
    expect("the axis to reach the spike of 50", "50" in labels)
