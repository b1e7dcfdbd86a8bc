"""What it costs to freeze code, and whether large runs and sweeps cost no more than their size."""

import json
import statistics
import subprocess
from pathlib import Path

from bench.measure import XRUN, Report, seconds


def bytes_under(folder: Path) -> int:
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in files}.values())


def freezing(report: Report, scratch: Path) -> None:
    checkout = scratch / "checkout"
    for number in range(5000):
        file = checkout / f"package{number % 100}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n" * 500)
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--message", "code"]):
        seconds(["git", *words], checkout)

    def submit(*settings: str, repeats: int = 1) -> float:
        return seconds([XRUN, "run", *settings, "--", "true"], checkout, repeats)

    report.figure("5,000 source files: the first submission", submit(), "s")
    stored = bytes_under(checkout / "runs")
    second = submit(repeats=5)
    added = (bytes_under(checkout / "runs") - stored) / 5
    report.figure("a later submission", second, "s")
    extra = second - submit("xrun.snapshot=false", repeats=5)
    report.at_most("more than with xrun.snapshot=false", extra, "s", 0.3)
    report.at_most("what it stores, of what the first stored", 100 * added / stored, "%", 1)


def many_keys(report: Report, scratch: Path) -> None:
    def indexing(keys: int) -> float:
        root = scratch / f"keys{keys}"
        lines = (json.dumps({"step": 0, f"key{number}": 1}) + "\n" for number in range(keys))
        (scratch / "lines").write_text("".join(lines))
        copy = ["sh", "-c", 'cat lines > "$XRUN_METRICS"']
        seconds([XRUN, "run", f"xrun.root={root}", "--", *copy], scratch)
        query = "SELECT count(*) AS n FROM metrics WHERE key LIKE 'key%'"
        count = [XRUN, "sql", "--root", str(root), "--json", query]
        if json.loads(subprocess.check_output(count))["n"] != keys:
            raise RuntimeError("keys are missing")
        return seconds([XRUN, "reindex", "--root", str(root)], scratch, repeats=5)

    few, many = indexing(5000), indexing(50_000)
    report.figure("taking in 50,000 keys", many, "s")
    report.at_most("to 5,000 keys", many / few, "times", 12)


def removal(report: Report, scratch: Path) -> None:
    def one_of(jobs: int) -> float:
        root = str(scratch / f"jobs{jobs}")
        seconds(
            [XRUN, "run", "-m", f"+i=range({jobs})", f"xrun.root={root}", "--", "true"], scratch
        )
        seconds([XRUN, "ls", "--root", root], scratch)
        remove = [XRUN, "rm", "--yes", "--root", root]
        return statistics.median(seconds([*remove, f"last/{i}"], scratch) for i in range(5))

    few, many = one_of(2000), one_of(20_000)
    report.figure("rm of one job of 20,000", many, "s")
    report.at_most("to one of 2,000", many / few, "times", 12)


def run(report: Report, scratch: Path) -> None:
    for part in (freezing, many_keys, removal):
        part(report, scratch)
