"""The module xrun inside a job, and its DataFrames."""

import os

import pytest
from harness import PYTHON, json_lines
from python_user import result_of, start

OTHERS = [*filter(None, os.environ.get("XRUN_OTHER_PYTHONS", "").split(":"))]


@pytest.mark.parametrize("python", [PYTHON, *OTHERS], ids=lambda path: path.split("/")[-3])
def test_a_job_logs_and_reads_its_config_with_nothing_installed(xrun, python):
    xrun.write("conf/config.yaml", """
        rank: ${xrun:rank}
        api_key: 0123456789abcdef
        odd: {1: [.nan, -.inf, 1e-3, '1e-3', "é\\n'\\"", null, yes, 12345678901234567890123], e: {}}
    """)  # fmt: skip
    (xrun.folder / "xrun").mkdir()  # such as a clone
    xrun.write("train.py", """
        import sys, xrun
        print(xrun.config())
        xrun.config().clear()
        rank = xrun.config()["rank"]
        xrun.log(step=5, loss=rank + 0.5, skipped=None)
        xrun.log({"val/acc": 1, "a": {"b": float("inf")}, "step": 7}, done=True)
        xrun.log(loss=0.25)
        assert "pandas" not in sys.modules
    """)  # fmt: skip
    xrun("run", "launcher.procs_per_node=2", "--", python, "train.py")
    nan, inf = float("nan"), float("inf")
    odd = {1: [nan, -inf, 0.001, "1e-3", "é\n'\"", None, True, 12345678901234567890123], "e": {}}
    assert xrun.log(rank=1) == f"{ {'rank': 1, 'api_key': '0123456789abcdef', 'odd': odd} }\n"
    points = json_lines(xrun("metrics", "last", "--json").stdout)
    assert [(point["key"], point["step"], point["value"]) for point in points] == [
        ("a.b", 7, "Infinity"), ("done", 7, 1), ("loss", 5, 0.5), ("loss", 6, 0.25),
        ("val/acc", 7, 1)
    ]  # fmt: skip


def test_a_hydra_scripts_config_is_the_one_that_main_gets(xrun):
    xrun.write("conf/config.yaml", "lr: 0.1\nwidth: ${twice:4}")
    xrun.write("train.py", """
        import hydra, omegaconf, xrun
        omegaconf.OmegaConf.register_new_resolver("twice", lambda x: 2 * x)
        @hydra.main(version_base=None, config_path="conf", config_name="config")
        def main(cfg):
            print(xrun.config())
        main()
    """)  # fmt: skip
    xrun("run", "lr=0.5", "--", PYTHON, "train.py")
    assert xrun.log() == "{'lr': 0.5, 'width': 8}\n"


def test_a_users_own_module_of_that_name_comes_first(xrun):
    xrun.write("site/xrun.py", "print('mine')")
    code = "import sys; sys.path.append('site'); import xrun"
    xrun("run", "--", PYTHON, "-c", code)
    assert xrun.log() == "mine\n"


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ("log(time=3)", "'time' is reserved"),
        ("log(name='resnet')", "'name' is a str"),
        ("log(3, loss=1)", "a dict or keywords"),
        ("log(loss=memoryview(b'ab'))", "'loss' has the shape (2,)"),
    ],
)
def test_what_is_no_metric_is_refused(xrun, call, told):
    xrun("run", "--", PYTHON, "-c", f"import xrun; xrun.{call}", status=1)
    assert told in xrun.show()["failure"]["reason"]


def test_outside_a_job(xrun):
    code = "import sys, xrun; xrun.log(step=1, loss=2); print('logged'); xrun.config()"
    output = start(xrun, code).ends_with(1)
    assert "logged" in output and "xrun.UsageError: xrun.config() works only in a job" in output
    assert [path.name for path in xrun.folder.iterdir()] == ["app.py"]
    output = start(xrun, "import sys, xrun; sys.modules['pandas'] = None; xrun.runs()").ends_with(1)
    assert "pip install pandas" in output


def test_runs_and_metrics_are_typed_frames(xrun):
    xrun.write("train.sh", """
        echo "{\\"step\\": 1, \\"val/acc\\": $1, \\"=cell\\": NaN}" >>"$XRUN_METRICS"
        echo "{\\"step\\": 9007199254740993, \\"val/acc\\": 0.25}" >>"$XRUN_METRICS"
        for fold in 0 1; do
            mkdir "$XRUN_OUTPUT_DIR/fold$fold"
            echo "{\\"score\\": $fold}" >"$XRUN_OUTPUT_DIR/fold$fold/metrics.jsonl"
        done
    """)  # fmt: skip
    same = ["+model.name='007'", "+seed=3", "+status=own", "+dir=own", "+big=9223372036854775809"]
    own = ["+lr=0.5,1", "+depth=2", "+fast=true", "+mixed=1", "+sizes=[1,2]"]
    xrun("run", "-m", *same, *own, "--", "sh", "train.sh", "${lr}")
    xrun("tag", "last/1", "best", "new")
    xrun("run", *same, "+lr=2", "+mixed=one", "--", "false", status=1)
    xrun.root.rename(xrun.folder / "moved")
    assert result_of(xrun, """
        import os, pandas as pd, pytest, xrun
        assert len(xrun.runs(where="lr<1")) == 0 and len(xrun.metrics(xrun.runs())) == 0
        runs = xrun.runs(sort="lr", root="moved", extra="max(val/acc)")
        for name, dtype, values in [
            ("status", "string", ["succeeded", "succeeded", "failed"]),
            ("exit_code", "Int64", [0, 0, 1]),
            ("lr", "float64", [0.5, 1, 2]),
            ("seed", "int64", [3] * 3),
            ("depth", "Int64", [2, 2, None]),
            ("fast", "boolean", [True, True, None]),
            ("model.name", "string", ["007"] * 3),
            ("config.status", "string", ["own"] * 3),
            ("config.dir", "string", ["own"] * 3),
            ("sizes", "string", ["[1,2]", "[1,2]", None]),
            ("mixed", "object", [1, 1, "one"]),
            ("big", "object", [2**63 + 1] * 3),
            ("tags", "object", [(), ("best", "new"), ()]),
            ("val/acc", "float64", [0.25, 0.25, None]),
            ("max(val/acc)", "float64", [0.5, 1, None]),
            ("score", "float64", [0.5, 0.5, None]),
            ("repeats(score)", "int64", [2, 2, 1]),
        ]:
            pd.testing.assert_series_equal(runs[name], pd.Series(values, dtype=dtype, name=name))
        assert (runs.started < pd.Timestamp.now("UTC")).all()
        assert (abs(runs.ended - runs.started - runs.duration) < pd.Timedelta("1ms")).all()
        assert all(os.path.exists(f"{folder}/job.json") for folder in runs.dir)
        assert list(xrun.runs("lr<2", ["-lr"], "moved").lr) == [1, 0.5]
        assert list(xrun.runs(sort="status, -lr", root="moved").lr) == [2, 1, 0.5]
        assert list(xrun.runs(root="moved", sweep="last").lr) == [2]
        with pytest.raises(xrun.UsageError, match="'lr'"):
            xrun.runs(where="lrr<1", root="moved")

        curves = xrun.metrics(runs[runs.lr < 5], keys=["val/acc", "=cell"])
        assert list(map(str, curves.dtypes)) == ["string", "string", "int64", "float64"]
        assert xrun.metrics(runs.iloc[0], "score", "moved").value.tolist() == [0.5]
        assert len(xrun.metrics([runs.id[0], runs.sweep[0]], root="moved")) == 12
        with pytest.raises(xrun.UsageError, match="val/acc"):
            xrun.metrics(runs, keys="val/ac")
        curves = curves.merge(runs[["run", "lr"]]).fillna({"value": -1})
        show(curves[["lr", "key", "step", "value"]].values.tolist())
    """) == [
        [lr, *point]
        for lr in (0.5, 1)
        for point in (["val/acc", 1, lr], ["val/acc", 2**53 + 1, 0.25], ["=cell", 1, -1])
    ]  # fmt: skip
