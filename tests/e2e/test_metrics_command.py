"""xrun metrics: whole curves, by the rule that ls follows."""

import csv
import io
import json
import resource

import pytest
from harness import PYTHON, SANITIZED, XRUN, json_lines, output_of

# Two attempts and three folds. With `pad` the files are too large to be sorted in memory.
TRAIN = """
    import json, os, sys
    def log(file, lines):
        os.makedirs(os.path.dirname(file), exist_ok=True)
        open(file, "a").write("".join(json.dumps(line) + "\\n" for line in lines))
    own, folder = os.environ["XRUN_METRICS"], os.environ["XRUN_OUTPUT_DIR"]
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        log(own, [{"pad": "x" * 1000}] * int(sys.argv[1]))
        log(own, [{"step": step, "loss": 9.0} for step in range(5)])
        sys.exit(1)
    log(own, [{"step": step, "loss": loss} for step, loss in [(2, 0.1), (3, 7), (3, 1e-300)]])
    log(own, [{"=odd, \\"é\\"": value} for value in (-0.0, float("nan"), float("-inf"))])
    for fold, steps in enumerate([(0, 2), (1, 2, 3), (0,)]):
        log(f"{folder}/fold{fold}/metrics.jsonl", [{"step": s, "acc": 3 * s + fold} for s in steps])
"""


@pytest.mark.parametrize("pad", [0, 2000])
def test_curves_follow_restarts_and_repeats(xrun, pad):
    xrun.write("train.py", TRAIN)
    xrun("run", "launcher.max_restarts=1", "--", PYTHON, "train.py", pad)
    [run] = xrun.runs()
    result = xrun("metrics", "last", run["id"], "--json")
    curves = {}
    for point in json_lines(result.stdout):
        assert point["run"] == f"{run['sweep']}/0"
        curves.setdefault(point["key"], []).append((point["step"], point["value"]))
    assert curves == {
        '=odd, "é"': [(0, 0), (1, "NaN"), (2, "-Infinity")],
        "acc": [(1, 2), (2, 5), (3, 6)],
        "fold0/acc": [(0, 0), (2, 6)],
        "fold1/acc": [(1, 4), (2, 7), (3, 10)],
        "fold2/acc": [(0, 2)],
        "loss": [(0, 9), (1, 9), (2, 0.1), (3, 1e-300)],
    }
    assert {key: curve[-1][1] for key, curve in curves.items()} == run["metrics"]
    assert "acc (mean of 3)" in result.stderr

    text = xrun("metrics", "--metric", "fold2/acc", "--metric", '=odd, "é"', "last", "--csv").stdout
    assert [row[1:] for row in csv.reader(io.StringIO(text))] == [
        ["key", "step", "value"],
        ["fold2/acc", "0", "2.0"],
        *(['\'=odd, "é"', str(step), value] for step, value in enumerate(["-0.0", "nan", "-inf"])),
    ]
    table = xrun("metrics", "last", "--metric", "acc").stdout.splitlines()
    assert [line[len(run["sweep"]) + 4 :] for line in table[:2]] == [
        "key  step  value",
        "acc  1     2.0",
    ]


def test_many_runs_of_a_sweep_come_in_the_order_of_their_names(xrun):
    xrun("run", "-m", "+n=range(6)", "--", "sh", "-c", "echo '{\"n\": ${n}}' >$XRUN_METRICS")
    names = [f"last/{index}" for index in (4, 0, 5, 2, 0, 1)]
    points = json_lines(xrun("metrics", *names, "--json").stdout)
    assert [point["value"] for point in points] == [4, 0, 5, 2, 1]
    assert "has no job 6" in xrun("metrics", *names, "last/6", status=2).stderr


def test_what_is_not_there(xrun):
    xrun("run", "--", "true")
    assert xrun("metrics", "last", "--csv").stdout == "run,key,step,value\n"
    assert "no metric has been logged" in xrun("metrics", "last").stderr
    xrun("run", "--", "sh", "-c", "echo '{\"loss\": 1}' >$XRUN_METRICS")
    result = xrun("metrics", "last", "--metric", "los", "--csv", status=2)
    assert result.stdout == "" and "Did you mean 'loss'?" in result.stderr


@pytest.mark.skipif(SANITIZED, reason="no bound on memory holds")
def test_memory_does_not_grow_with_a_curve(xrun):
    xrun("run", "--", "true")
    keys = {f"k{n}": n for n in range(10)}
    with (xrun.job_dirs()[0] / "metrics.jsonl").open("w") as file:
        file.writelines(json.dumps({"step": step} | keys) + "\n" for step in range(100_000))
    xrun("reindex")

    def limit():  # the points alone take 16 MB
        resource.setrlimit(resource.RLIMIT_DATA, (12 << 20, 12 << 20))

    text = output_of(
        XRUN, "metrics", "last", "--csv", cwd=xrun.folder, env=xrun.env, preexec_fn=limit
    )
    assert text.count("\n") == 1_000_001 and text.endswith(",k9,99999,9.0\n")
