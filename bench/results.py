"""The run database: a query of 100,000 runs, the same beside MLflow, and long curves."""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from bench.fixtures.many_runs import RUNS_PER_SWEEP, make_root
from bench.measure import XRUN, Report, peer_python, seconds

BENCH = Path(__file__).resolve().parent
WHERE = "lr<0.05 and val/accuracy>0.9 and status=succeeded"
TOP_20 = ["ls", "--where", WHERE, "--sort", "-val/accuracy", "--limit", "20"]

Timer = Callable[[], float]  # does something once, and says how many seconds that took


def run(report: Report, scratch: Path) -> None:
    root = scratch / "runs"
    make_root(root, 100_000 // RUNS_PER_SWEEP)
    many_runs(report, root)
    beside_mlflow(report, ten_thousand_runs(scratch), scratch)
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
    report.at_most("100,000 runs: filtered, sorted top 20, whole process", 1e3 * top, "ms", 50)


def ten_thousand_runs(scratch: Path) -> Path:
    """Makes a root with its index, and a store of MLflow's with the same runs."""
    root = scratch / "ten-thousand"
    make_root(root, 10_000 // RUNS_PER_SWEEP)
    count = rows(xrun(root, "sql", "SELECT count(*) n FROM runs"))
    expect("10,000 runs", count == [{"n": 10_000}])
    subprocess.run([*mlflow(scratch, "fill"), root / "xrun.db"], cwd=scratch, check=True)
    return root


def mlflow(scratch: Path, action: str) -> list[str]:
    quiet = ["env", "MLFLOW_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=true"]
    peer = [peer_python("mlflow.yml"), str(BENCH / "fixtures" / "mlflow_store.py")]
    return [*quiet, *peer, action, str(scratch / "mlflow.db")]


def whole_process(command: list[str]) -> Timer:
    """From spawn to exit, without the work that `subprocess` adds. The output must fit a pipe."""
    expected = subprocess.check_output(command)
    environment = dict(os.environb)

    def timer() -> float:
        ours, theirs = os.pipe()
        actions = [
            (os.POSIX_SPAWN_DUP2, theirs, 1),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
        ]
        start = time.perf_counter()
        _, status = os.waitpid(
            os.posix_spawn(command[0], command, environment, file_actions=actions), 0
        )
        taken = time.perf_counter() - start
        os.close(theirs)
        with open(ours, "rb") as output:
            expect(f"{command} to answer as before", status == 0 and output.read() == expected)
        return taken

    return timer


@contextlib.contextmanager
def warm_mlflow(scratch: Path, top: list[float]) -> Iterator[Timer]:
    command = mlflow(scratch, "search")
    with subprocess.Popen(
        command, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as peer:

        def timer() -> float:
            assert peer.stdin and peer.stdout
            os.write(peer.stdin.fileno(), b"\n")
            found = json.loads(peer.stdout.readline())
            expect("the same top 20 from MLflow", found["top"] == top)
            return float(found["seconds"])

        yield timer


def medians_by_turns(*timers: Timer, turns: int) -> list[float]:
    """All see the same machine, since they take short turns. The first turn only warms them up."""
    taken = [[[timer() for _ in range(5)] for timer in timers] for _ in range(turns + 1)][1:]
    return [statistics.median(t for turn in taken for t in turn[i]) for i in range(len(timers))]


def beside_mlflow(report: Report, root: Path, scratch: Path) -> None:
    top = [row["val/accuracy"] for row in rows(xrun(root, *TOP_20, "--columns", "val/accuracy"))]
    expect("20 rows", len(top) == 20)
    our_process = whole_process(xrun(root, *TOP_20))
    with warm_mlflow(scratch, top) as their_call:
        call, ours = medians_by_turns(their_call, our_process, turns=2)
    report.figure("10,000 runs: xrun ls, whole process", 1e3 * ours, "ms")
    report.figure("10,000 runs: MLflow's search_runs, the warm call alone", 1e3 * call, "ms")
    report.at_least("MLflow's warm call / xrun's whole process", call / ours, "times", 20)

    # MLflow never gathers SQLite's statistics. A user who does gets a far better query plan.
    with contextlib.closing(sqlite3.connect(scratch / "mlflow.db")) as store:
        store.execute("ANALYZE")
    with warm_mlflow(scratch, top) as their_call:
        call, ours = medians_by_turns(their_call, our_process, turns=20)
    report.figure("MLflow's warm call after an ANALYZE of its store", 1e3 * call, "ms")
    report.figure("that / xrun's whole process", call / ours, "times")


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
    metrics = run_with_metrics(root, count)
    limited = ["sh", "-c", f'ulimit -d {limit_mb * 1024} && exec "$@"', "sh", *xrun(root, "ls")]
    summary = xrun(
        root, "sql", "SELECT last_step, max < 2 AS is_sane FROM metrics WHERE key = 'loss'"
    )
    taken = seconds(limited, root)
    expect("every line to be read", rows(summary) == [{"last_step": count - 1, "is_sane": 1}])
    what = (
        f"taking in {metrics.stat().st_size / 1e6:.0f} MB of metrics with {limit_mb} MB of memory"
    )
    report.at_least(what, count / taken, "lines/s", 500_000)

    with metrics.open("a") as file:
        file.write(f'{{"step": {count}, "loss": 50}}\n{{"step": {count}, "loss": 1}}\n')
    (root / "xrun.db").unlink()
    taken = seconds(limited, root)
    expect("the maximum to be replaced", rows(summary) == [{"last_step": count, "is_sane": 1}])
    report.at_least("the same when the maximum is replaced", count / taken, "lines/s", 500_000)


def long_curve(report: Report, scratch: Path) -> None:
    root = scratch / "curve"
    run_with_metrics(root, 1_000_000, spike=654_321)
    plot = xrun(root, "plot", "last", "--metric", "loss", "-o", "loss.svg")
    report.at_most("1,000,000 points: taken in and drawn", seconds(plot, scratch), "s", 1)
    report.at_most("1,000,000 points: drawn, whole process", seconds(plot, scratch, 3), "s", 1)
    labels = [text.text for text in ElementTree.parse(scratch / "loss.svg").findall("{*}text")]
    expect("the axis to reach the spike of 50", "50" in labels)
