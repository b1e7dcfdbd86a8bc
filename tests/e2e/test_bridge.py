"""The bridge itself, in the oldest and the newest Python, and at the keyboard."""

import os
import pty
import re
import select
import subprocess

import pytest
from checkout import PYTHON_GATE, printed, sweep_during
from harness import PYTHON, XRUN

PYTHONS = [PYTHON, *filter(None, os.environ.get("XRUN_OTHER_PYTHONS", "").split(":"))]
in_each_python = pytest.mark.parametrize("python", PYTHONS, ids=lambda path: path.split("/")[-3])


@in_each_python
@pytest.mark.parametrize("words", [["pkg/mod.py"], ["-m", "pkg.mod"]])
def test_a_script_cannot_tell(xrun, python, words):
    xrun.write("pkg/mod.py", """
        names = sorted(globals())
        import os, pickle, sys
        print(__file__, __name__, __package__, sys.argv, sys.path, os.getcwd(), names)
        print([pickle.loads(pickle.dumps(f)) is f for f in (open, os.remove, os.path.exists)])
        def fail():
            raise ValueError("no such layer")
        fail()
    """)  # fmt: skip
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    plain = subprocess.run([python, "-u", *words, "a b"], cwd=xrun.folder, **streams)
    xrun("run", "--", python, *words, "a b", status=1)
    assert xrun.log() == plain.stdout
    assert xrun.show()["failure"]["reason"].endswith(": ValueError: no such layer (pkg/mod.py:6)")


@in_each_python
def test_the_code_is_frozen(xrun, python):
    script = PYTHON_GATE + "import part\nprint('%s', part.a, open('c.yaml').read())\n"
    xrun.write("train.py", script % "old")
    xrun.write("part.py", "a = 1\n")
    xrun.write("c.yaml", "old")

    def edit():
        xrun.write("train.py", script % "new")
        (xrun.folder / "part.py").unlink()
        xrun.write("c.yaml", "new")

    sweep_during(xrun, edit, "--", python, "train.py")
    assert printed(xrun, "last/1") == ["old 1 old"]


@in_each_python
def test_every_module_loads_and_a_hook_that_fails_fails_no_job(xrun, python):
    for name in ("__init__", "tracking/client"):
        xrun.write(f"mlflow/{name}.py", "")
    xrun.write("train.py", """
        import importlib, pkgutil, _xrun, mlflow.tracking.client
        names = [module.name for module in pkgutil.iter_modules(_xrun.__path__)]
        print(len([importlib.import_module(f"_xrun.{name}") for name in names]))
    """)  # fmt: skip
    xrun("run", "--", python, "train.py")
    told, modules = xrun.log().splitlines()
    assert "hook_mlflow failed, and the job goes on" in told
    assert int(modules) > 10


def test_values_on_a_gpu_are_logged_without_waiting_for_it(xrun):
    """Stand-ins for a CUDA tensor and its event tell when they are waited for."""
    xrun.write("torch.py", """
        class Event:
            is_done = False
            def query(self): return Event.is_done
            def synchronize(self): print("done" if Event.is_done else "waited")
        class cuda:
            def current_stream(device): return cuda
            def record_event(): return Event()
        class Tensor:
            shape = ()
            device = type("Device", (), {"type": "cuda"})
            def detach(self): return self
            def to(self, device, non_blocking): return 0.5
            def item(self): print("waited")
    """)  # fmt: skip
    xrun.write("train.py", """
        import torch
        from _xrun import metrics
        metrics.log("wandb", 1, {"a": torch.Tensor()})
        torch.Event.is_done = True
    """)  # fmt: skip
    xrun("run", "--", PYTHON, "train.py")
    assert (xrun.log(), xrun.show()["metrics"]) == ("done\n", {"a": 0.5})


def test_the_bridge_can_be_left_out(xrun):
    xrun(
        "run", "xrun.bridge=false", "--", PYTHON, "-c", "import sys; print('_xrun' in sys.modules)"
    )
    assert xrun.log() == "False\n"


@in_each_python
def test_a_breakpoint_on_any_rank_has_the_terminal_and_is_no_hang(xrun, python):
    xrun.write("train.py", """
        import os, time
        if os.environ["RANK"] == "1":
            answer = 6 * 7
            breakpoint()
            open("continued", "w").close()
        while not os.path.exists("continued"):
            time.sleep(0.02)
    """)  # fmt: skip
    screen, terminal = pty.openpty()
    shape = ["launcher.procs_per_node=2", "launcher.hang_timeout=3"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    job = subprocess.Popen(
        [XRUN, "run", *shape, "--", python, "train.py"], cwd=xrun.folder, env=xrun.env, **streams
    )

    def wait_for(pattern):
        shown = b""
        while not re.search(pattern, shown):
            assert select.select([screen], [], [], 60)[0], shown
            shown += os.read(screen, 4096)

    wait_for(rb"(?s)on rank 1.*\(Pdb\)")
    os.write(screen, b"import time; time.sleep(4); print(answer)\n")
    wait_for(rb"42\r")
    os.write(screen, b"c\n")
    wait_for(rb"succeeded")
    assert job.wait() == 0


@pytest.mark.parametrize("line", ["breakpoint()", "import pdb; pdb.set_trace()"])
def test_a_breakpoint_without_a_terminal_says_so(xrun, line):
    assert "started from a terminal" in xrun("run", "--", PYTHON, "-c", line, status=1).stderr


def test_submitit_describes_the_job(xrun):
    code = (
        "import submitit as s; e = s.JobEnvironment(); print(e.global_rank, e.num_tasks, e.job_id)"
    )
    xrun("run", "launcher.procs_per_node=2", "--", PYTHON, "-c", code)
    assert xrun.log(rank=1) == f"1 2 {xrun.show()['id']}\n"


def test_one_rank_that_fails_to_make_a_group_is_told_the_setting(xrun):
    code = "import torch.distributed as d; d.init_process_group('nccl')"
    assert "launcher.rank_env=false" in xrun("run", "--", PYTHON, "-c", code, status=1).stderr


def test_the_config_as_flags_and_as_a_file(xrun):
    xrun.write(
        "conf/config.yaml",
        "{lr: 0.1, amp: true, debug: false, seed: null, shift: -1e-3, model: {sizes: [1, 2]}}",
    )
    xrun.write("train.py", """
        import argparse
        parser = argparse.ArgumentParser()
        for name in "lr", "shift", "seed", "config":
            parser.add_argument("--" + name)
        for name in "amp", "debug":
            parser.add_argument("--" + name, action="store_true")
        parser.add_argument("--model.sizes", nargs="*")
        given = vars(parser.parse_args())
        print(open(given.pop("config")).readline().strip(), *given.values())
    """)  # fmt: skip
    words = ("train.py", "${xrun:flags}", "--config", "${xrun:config}")
    assert "reaches no" not in xrun("run", "-m", "lr=1,2", "--", PYTHON, *words).stderr
    assert xrun.log("last/1") == "lr: 2 2 -0.001 None True False ['1', '2']\n"


def test_a_swept_key_that_reaches_no_argument_is_told(xrun):
    told = xrun("run", "-m", "+a=1,2", "+b=3,4", "+c=x${b}", "--", "echo", "${c}").stderr
    assert re.findall(r"key '(\w)' reaches no argument", told) == ["a"]


def test_printed_metrics(xrun):
    patterns = (r"step (?P<step>\d+).*val loss (?<val/loss>\S+)", r"(a+)+b(?<never>\d)")
    lines = (
        r"step 1: val loss 2.5,\nstep 2: val loss \033[1m1e-1\033[0m\r"
        + "a" * 5000
        + r"\nstep 3 val loss 0.5"
    )
    xrun("run", *(f"--metric-pattern={each}" for each in patterns), "--", "printf", lines)
    xrun("rerun", "last")
    assert (
        xrun("ls", "--columns", "val/loss,min(val/loss)").stdout.split()[2:] == ["0.5", "0.1"] * 2
    )
    assert "too hard to match" in xrun.show()["notices"][0]
    for bad, remedy in {r"loss \S+": "names no metric", "(?<a>[": "--metric-pattern"}.items():
        assert remedy in xrun("run", "--metric-pattern", bad, "--", "true", status=2).stderr


def test_flags_reach_options_that_have_type_hints(xrun):
    xrun.write("conf/config.yaml", "{a: true, b: false, c: null, d: [1, -2], e: true, f: false}")
    xrun.write("train.py", """
        import jsonargparse
        fit = jsonargparse.ArgumentParser()
        fit.add_argument("--a", type=bool, default=False)
        fit.add_argument("--b", type=bool, default=True)
        fit.add_argument("--c", type=int | None, default=3)
        fit.add_argument("--d", type=list[int])
        fit.add_argument("--e", action="store_true")
        fit.add_argument("--f", action="store_true")
        parser = jsonargparse.ArgumentParser()
        parser.add_subcommands().add_subcommand("fit", fit)
        given = parser.parse_args().fit
        print(*(given[name] for name in "abcdef"))
    """)  # fmt: skip
    xrun("run", "--", PYTHON, "train.py", "fit", "${xrun:flags}")
    assert xrun.log() == "True False None [1, -2] True False\n"
