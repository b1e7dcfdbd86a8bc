"""xrun.launch() from Python, on this machine."""

import os
import shutil
import signal

import pytest
from harness import PYTHON, REPOSITORY
from python_user import assert_ranks_end_with_equal_weights, result_of, shown_in, start

OTHERS = [*filter(None, os.environ.get("XRUN_OTHER_PYTHONS", "").split(":"))]
in_each_python = pytest.mark.parametrize(
    "python", [PYTHON, *OTHERS], ids=lambda p: p.split("/")[-3]
)
NO_CLOUDPICKLE = "import sys; sys.modules['cloudpickle'] = None\n"
WAIT = """
    import os, pathlib, time, xrun
    from concurrent import futures
    def wait():
        pathlib.Path("waiting." + os.environ["RANK"]).touch()
        time.sleep(600)
"""


def test_ranks_end_with_equal_weights_from_different_data(xrun):
    assert_ranks_end_with_equal_weights(xrun)


def test_the_example(xrun):
    shutil.copy(REPOSITORY / "examples/notebook/study.py", xrun.folder)
    output = start(xrun, "import os, sys; os.execv(sys.executable, [sys.executable, 'study.py'])")
    assert "the best rate is 0.1" in output.ends_with(0)
    assert xrun.statuses() == ["succeeded"] * 2


@in_each_python
def test_a_script_with_no_guard_launches_once_for_each_call(xrun, python):
    xrun.write("lib/helper.py", "def double(x): return 2 * x")
    app = start(xrun, """
        import sys; sys.modules["cloudpickle"] = None; sys.path.append("lib")
        import dataclasses, helper, os, xrun

        @dataclasses.dataclass
        class Point:
            x: int
        RANK = int(os.environ.get("RANK", -1))
        SCALE, options = 1, {"shift": 0}
        def first(point):
            print("rank", RANK, "says é")
            return Point(helper.double(point.x) * SCALE + RANK + options["shift"])

        results = xrun.launch(first, Point(10), ranks=3)
        open("once", "x")
        for SCALE in (2, 3):
            options["shift"] = 100
            results += xrun.launch(first, Point(10), ranks=1)
        def second():
            return Point(len(results))
        results += xrun.launch(second, ranks=1)
        assert {type(point) for point in results} == {Point}
        show([point.x for point in results])
    """, python=python)  # fmt: skip
    output = app.ends_with(0)
    assert shown_in(output) == [20, 21, 22, 140, 160, 5]
    assert output.count("rank 0 says é") == 3 and "rank 1 says" not in output
    assert xrun.statuses() == ["succeeded"] * 4


def test_a_guarded_script_gives_its_ranks_what_the_guard_has_set(xrun):
    config = {"text": "${no} \\ é😀\n", "n": 10**30, "list": [1e-5, None, True]}
    assert result_of(xrun, """
        import sys; sys.modules["cloudpickle"] = None
        import functools, xrun
        mode = "unset"
        def work(a, *, b):
            return [a, b, mode, math.floor(size), sys.argv[1:], xrun.config()]
        def main():
            global mode
            mode = "set"
            sys.argv.append("word")
            config = {"text": "${no} \\\\ é😀\\n", "n": 10**30, "list": (1e-5, None, True)}
            show(xrun.launch(functools.partial(work, b=2), 1, ranks=1, config=config))
        if __name__ == "__main__":
            import math
            size = 7.5
            with open(__file__, "w") as a:
                a.write("an edit since the start")
                main()
    """) == [[1, 2, "set", 7, ["word"], config]]  # fmt: skip
    assert xrun.show()["config"]["n"] == 10**30


def test_ranks_get_what_a_function_has_changed_in_a_global(xrun):
    assert result_of(xrun, """
        import sys; sys.modules["cloudpickle"] = None
        import argparse, os, xrun

        args, options, seen = argparse.Namespace(lr=0), {}, []

        def read():
            return args.lr, options, seen, os.name

        def main():
            results = []
            for lr in 1, 2:
                args.lr = lr
                options.update(lr=lr)
                seen.append(lr)
                os.environ["LR"] = str(lr)
                results += xrun.launch(read, ranks=1)
            show(results)

        main()
    """) == [[1, {"lr": 1}, [1], "posix"], [2, {"lr": 2}, [1, 2], "posix"]]  # fmt: skip


def test_a_rank_of_a_packages_main_module_may_spawn_processes(xrun):
    xrun.write("pkg/part.py", "N = 3")
    xrun.write("pkg/main.py", """
        import multiprocessing, xrun
        from concurrent.futures import ProcessPoolExecutor
        from . import part
        def child():
            return part.N
        def work():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(child).result()
        if __name__ == "__main__":
            print("=>", xrun.launch(work, ranks=1))
    """)  # fmt: skip
    code = "import os, sys; os.execv(sys.executable, [sys.executable, '-m', 'pkg.main'])"
    assert result_of(xrun, code) == [3]


def test_a_secret_is_masked_in_a_failures_record(xrun):
    secret = "hf_0123456789abcdefghij"
    code = """
        import os, xrun
        def work():
            raise ValueError("cannot use " + os.environ["HF_TOKEN"])
        xrun.launch(work, ranks=1, env={"HF_TOKEN": "${oc.env:HF_TOKEN}"})
    """
    message = start(xrun, code, env={"HF_TOKEN": secret}).ends_with(1).partition("JobFailed: ")[2]
    assert "ValueError: cannot use" in message and secret not in message
    assert secret not in (xrun.job_dirs()[0] / "events.jsonl").read_text()


def test_threads_launch_at_once(xrun):
    assert result_of(xrun, """
        import os, xrun
        from concurrent.futures import ThreadPoolExecutor
        def work(n):
            return n + int(os.environ["RANK"])
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(lambda n: xrun.launch(work, n, ranks=2), (10, 20, 30)))
        show(results)
    """) == [[10, 11], [20, 21], [30, 31]]  # fmt: skip
    assert xrun.statuses() == ["succeeded"] * 3


def test_the_first_exception_comes_back_with_its_traceback(xrun):
    found = result_of(xrun, """
        import os, time, xrun
        class Diverged(Exception): pass
        def work():
            if os.environ["RANK"] == "1":
                raise Diverged("at step", 7)
            time.sleep(600)
        try:
            xrun.launch(work, ranks=3)
        except xrun.JobFailed as error:
            assert type(error.__cause__) is Diverged
            show([error.run, error.rank, error.__cause__.args, error.traceback, str(error)])
    """)  # fmt: skip
    run, rank, arguments, trace, message = found
    assert (run, rank, arguments) == (xrun.show()["id"], 1, ["at step", 7])
    assert 'app.py", line 8, in work\n    raise Diverged("at step", 7)' in trace
    assert "_rank.py" not in trace and trace.strip() in message
    assert xrun.show()["failure"]["reason"].endswith("Diverged: ('at step', 7) (app.py:8)")


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
        ("raise SystemExit(0)", "called sys.exit(0)"),
        ("os._exit(0)", "exited before the function returned"),
        ("return open(__file__, 'a')", "cannot send the function's value back"),
        ("xrun.launch(print)", "a rank of xrun.launch() cannot launch"),
    ],
)
def test_a_rank_that_returns_nothing_fails_the_launch(xrun, body, told):
    output = start(xrun, f"import os, xrun\ndef f(): {body}\nxrun.launch(f, ranks=1)").ends_with(1)
    assert told in output.partition("xrun.JobFailed: ")[2]
    assert len(xrun.runs()) == 1


def test_a_notebooks_function_needs_cloudpickle(xrun):
    cell = "import xrun\nclass A: n = 3\ndef f(a): return a, A.n\n"
    cell += "[(a, n)] = xrun.launch(f, A(), ranks=1)\nshow([type(a) is A, n])"
    output = start(xrun, NO_CLOUDPICKLE + cell, as_script=False).ends_with(1)
    assert "'f' is defined in a notebook" in output and "install cloudpickle" in output
    assert not xrun.root.exists()
    assert result_of(xrun, cell, as_script=False) == [True, 3]
    assert result_of(xrun, "import xrun\nshow(xrun.launch(lambda: 5, ranks=2))") == [5, 5]


@pytest.mark.parametrize("size", [10, 80_000, 5_000_000])
def test_arguments_and_values_are_private_and_serve_a_rerun(xrun, size):
    assert result_of(xrun, f"""
        import os, xrun
        def echo(data):
            print(len(data))
            return data
        data = os.urandom({size})
        show(xrun.launch(echo, data, ranks=2) == [data, data])
    """)  # fmt: skip
    public = [path for path in xrun.root.glob("2*/**/*") if path.stat().st_mode & 0o077]
    assert max(path.stat().st_size for path in public) < 10_000
    assert not any(path.name.startswith((".returned", "call")) for path in public)
    xrun("rerun", "last")
    assert xrun.log() == f"{size}\n"


@pytest.mark.parametrize("how", ["interrupt", "thread", "death"])
def test_an_interrupt_or_the_callers_death_cancels_the_job(xrun, how):
    call = "xrun.launch(wait, ranks=2)"
    if how == "thread":
        call = f"futures.ThreadPoolExecutor().submit(lambda: {call}).result()"
    app = start(xrun, WAIT + f"    {call}")
    xrun.wait_for_files("waiting.*", 2)
    os.killpg(app.pid, signal.SIGKILL if how == "death" else signal.SIGINT)
    output = app.ends_with(-signal.SIGKILL if how == "death" else -signal.SIGINT)
    if how == "death":
        xrun.wait_until_nothing_runs()
    else:
        assert "KeyboardInterrupt" in output
        assert not xrun.processes("xrun._rank")
    assert xrun.statuses() == ["cancelled"]


def test_a_job_may_launch_more_ranks_than_the_machine_has_cores_left(xrun):
    xrun.write("outer.py", "import os, xrun\nprint(xrun.launch(os.getenv, 'RANK', ranks=2))")
    xrun("run", f"launcher.cpus_per_proc={os.cpu_count()}", "--", PYTHON, "outer.py")
    assert sorted(xrun.log(run["id"]) for run in xrun.runs()) == ["", "['0', '1']\n"]


def test_bad_arguments_start_nothing(xrun):
    told = result_of(xrun, """
        import threading, xrun
        def told(*arguments, **options):
            try:
                xrun.launch(*arguments, **options)
            except xrun.UsageError as error:
                return str(error)
        show([told(print, ranks=3, nodes=2), told(print, ranks="2"), told(print, tme="1h"),
              told(print, launcher="slrum"), told(print, procs_per_node=2), told(3),
              told(print, threading.Lock()), told(print, config={"a": object()})])
    """)  # fmt: skip
    expected = [
        "cannot share 3",
        "cannot share '2'",
        "'time'",
        "slurm",
        "ranks=",
        "takes a function",
    ]
    expected += ["_thread.lock", "cannot record the object"]
    assert [text for text, part in zip(told, expected, strict=True) if part not in text] == []
    assert not xrun.root.exists()
