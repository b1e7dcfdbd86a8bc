"""Jobs that are forked from a server, beside the same jobs started cold."""

import gzip
import json
import os
import signal

import psutil
import pytest
from harness import PYTHON, output_of, require, wait_until

PYTHONS = [PYTHON, *filter(None, os.environ.get("XRUN_OTHER_PYTHONS", "").split(":"))]
# Its import counts itself in a file.
HEAVY = "with open('imports', 'a') as file: file.write('x')\nstate = []\n"


@pytest.fixture(autouse=True)
def installed(xrun):
    xrun.env["PYTHONPATH"] = str(xrun.folder / "lib" / "site-packages")
    xrun.write("lib/site-packages/heavy.py", HEAVY)


def install(xrun, text):
    xrun.write("lib/site-packages/heavy.py", HEAVY + text)


def imports(xrun):
    return len((xrun.folder / "imports").read_text())


def sweep(xrun, *command, jobs=2, settings=(), status=0):
    """Returns each job's log, exit and start."""
    xrun("run", "-m", f"+i=range({jobs})", *settings, "--", *command, status=status)
    shown = xrun("show", "last", "--json").stdout.splitlines()
    return [facts_of(xrun, json.loads(line)) for line in shown]


def facts_of(xrun, run):
    rank = run["ranks"][0]
    log = xrun.log(run["id"]).replace(run["dir"], "DIR")
    return log, (rank["exit_code"], rank["signal"]), rank["python_start"]


def warm_as_cold(xrun, *command, settings=(), status=0):
    """Checks that it makes no difference, and returns how the last job started and its log."""
    cold = sweep(xrun, *command, settings=[*settings, "launcher.warm=false"], status=status)
    warm = sweep(xrun, *command, settings=settings, status=status)
    assert [job[:2] for job in warm] == [job[:2] for job in cold]
    assert {job[2] for job in cold} == {"cold, because launcher.warm is false"}
    return warm[-1][2], warm[-1][0]


SELF_PORTRAIT = """
    "A script."
    import atexit, gc, os, signal, sys, threading
    import heavy
    from tools import counter

    counter.calls += 1
    heavy.state.append(1)
    print(counter.calls, heavy.state, __name__, __file__, __doc__, __spec__ and __spec__.name)
    print(sys.argv, sys.path, os.getcwd(), getattr(sys, "orig_argv", 0), gc.isenabled())
    print(open("/proc/self/cmdline").read().split("\\0"))
    started_with = open("/proc/self/environ").read().split("\\0")
    print("XRUN_RUN_ID=" + os.environ["XRUN_RUN_ID"] in started_with, os.environ["WANDB_DIR"])
    print(sorted(os.environ), os.system("echo $XRUN_OUTPUT_DIR"))
    print(os.getsid(0) == os.getpid(), len(os.listdir("/proc/self/fd")), sys.stdin.read())
    print(sys.stdout.seekable(), threading.main_thread().native_id == os.getpid())
    print([signal.getsignal(each) for each in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM)])
    atexit.register(lambda: print("at exit"))
    unclosed = open(os.environ["XRUN_OUTPUT_DIR"] + "/unclosed", "w")
    unclosed.write("flushed")
    counter.fail()
"""


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("start", [["main.py"], ["-u", "-m", "main"]], ids=["file", "module"])
def test_a_warm_script_cannot_tell(xrun, python, start):
    install(
        xrun,
        "import warnings\nprint('loaded')\nwarnings.warn('old', FutureWarning, 2)\n"
        "import __main__, sys\nprint(sys.argv[0], __main__.__file__)",
    )
    xrun.write("main.py", SELF_PORTRAIT)
    xrun.write("tools/counter.py", "calls = 0\ndef fail():\n    raise KeyError('k')")
    how, log = warm_as_cold(xrun, python, *start, "--i", "${i}", status=1)
    assert how == "warm"
    assert "\n1 [1] __main__" in log and "KeyError: 'k'" in log
    assert imports(xrun) == 2 + 1
    assert {(job / "unclosed").read_text() for job in xrun.job_dirs()} == {"flushed"}
    assert " warm " in xrun("show", "last/1").stdout
    assert not xrun.processes()


@pytest.mark.parametrize(
    ("ending", "exit"), [("sys.exit(3)", (3, None)), ("os.abort()", (None, signal.SIGABRT))]
)
def test_a_script_with_a_hash_bang_ends_as_it_would(xrun, ending, exit):
    xrun.write("main", f"#!{PYTHON}\nimport os, sys, heavy\nprint(sys.argv)\n{ending}")
    assert warm_as_cold(xrun, "./main", "${i}", status=1)[0] == "warm"
    assert facts_of(xrun, xrun.show())[1] == exit


@pytest.mark.parametrize(
    ("package", "reason"),
    [
        ("import os; seen = os.environ['XRUN_OUTPUT_DIR']", "heavy reads XRUN_OUTPUT_DIR"),
        ("import os; seen = os.environ.copy()['WANDB_DIR'] + '/'", "heavy reads"),
        ("import sys; seen = sys.argv[1:]", "heavy reads the command line"),
        ("import sys; seen = sys.argv.copy()", "heavy reads the command line"),
        ("import os; name = f'{os.getpid()}'; seen = 1", "heavy takes the process id"),
        ("import uuid; name = uuid.uuid4(); seen = 1", "heavy draws a random number"),
        ("import random; random.seed(1); seen = 1", "seeds the module random"),
        ("log = open('imports'); seen = 1", "imports open"),
        ("import mmap; shared = mmap.mmap(-1, 8); seen = 1", "shared memory"),
        ("import tempfile; place = tempfile.mkdtemp(); seen = 1", "a temporary folder"),
        ("try: import settings; seen = 1\nexcept: seen = 2", "imports the project's own settings"),
        (
            "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start(); seen = 1",
            "starts a thread",
        ),
        (
            "import sys, types; seen = 1\n"
            "sys.modules['torch.cuda'] = types.SimpleNamespace(is_initialized=lambda: True)",
            "starts CUDA",
        ),
    ],
)
def test_an_import_that_jobs_cannot_share_makes_them_cold(xrun, package, reason):
    install(xrun, package)
    xrun.write("settings.py", "")
    xrun.write("main.py", "import heavy\nprint(heavy.seen)")
    how, _ = warm_as_cold(xrun, PYTHON, "main.py", "${i}", settings=["launcher.parallel=1"])
    assert how.startswith("cold, because ") and reason in how


def test_code_before_an_import_leaves_that_import_to_the_job(xrun):
    xrun.write("lib/site-packages/picky.py", "import os\nseen = os.environ.get('MODE')")
    late = "os.environ['MODE'] = sys.argv[1]\nimport picky\nprint(picky.seen)"
    xrun.write("main.py", f"import os, sys\n{late}")
    how, log = warm_as_cold(xrun, PYTHON, "main.py", "${i}")
    assert (how, log) == ("cold, because main.py:2 runs code before picky is imported", "1\n")
    xrun.write("main.py", f"import os, sys, heavy\n{late}")
    how, _ = warm_as_cold(xrun, PYTHON, "main.py", "${i}")
    assert how == "warm in part, because main.py:2 runs code before picky is imported"


def test_a_missing_name_or_a_script_of_imports_alone_is_left_to_the_job(xrun):
    xrun.write("main.py", "try: from heavy import new\nexcept ImportError: print('old')")
    assert warm_as_cold(xrun, PYTHON, "main.py") == ("warm", "old\n")
    before = imports(xrun)
    assert "are all that it does" in sweep(xrun, PYTHON, "-c", "import heavy")[0][2]
    assert imports(xrun) == before + 2


def test_variables_that_an_import_reads_are_each_jobs_and_each_ranks(xrun):
    install(
        xrun,
        "import ctypes.util, os\nctypes.util.find_library('c')\n"
        "seen = os.getenv('RANK'), os.getenv('MODE')",
    )
    xrun.write("main.py", "import heavy\nprint(*heavy.seen)")
    settings = ["launcher.procs_per_node=2", "+launcher.env.MODE=m${i}"]
    jobs = sweep(xrun, PYTHON, "main.py", jobs=5, settings=settings)
    logs = [xrun.log(f"last/{job}", rank) for job in range(5) for rank in (0, 1)]
    assert logs == [f"{rank} m{job}\n" for job in range(5) for rank in (0, 1)]
    assert [job[2] for job in jobs[:4]] == ["warm"] * 4
    assert "more than 4 commands or sets of variables" in jobs[4][2]


def test_generators_differ_between_jobs_unless_they_are_seeded(xrun):
    install(xrun, "import random, numpy\nown = random.Random(), numpy.random.default_rng()")
    xrun.write(
        "main.py",
        """
        import json, random, sys
        import heavy, numpy.random, torch  # and torch.optim, later

        def draws():
            return [random.random(), numpy.random.rand(), torch.rand(1).item()]

        unseeded = draws() + [each.random() for each in heavy.own]
        random.seed(1), numpy.random.seed(1), torch.manual_seed(1)
        model = torch.nn.Linear(300, 300)
        model(torch.randn(300, 300)).square().sum().backward()
        seeded = [*draws(), model.weight.grad.sum().item(), torch.get_num_threads()]
        print(json.dumps([unseeded, seeded, "torch._dynamo" in sys.modules]))
        """,
    )
    jobs = sweep(xrun, PYTHON, "main.py", jobs=3)
    assert [job[2] for job in jobs] == ["warm"] * 3
    unseeded, seeded, has_dynamo = zip(*(json.loads(job[0]) for job in jobs), strict=True)
    assert all(has_dynamo)
    assert [len(set(draws)) for draws in zip(*unseeded, strict=True)] == [3] * 5
    as_in_a_sweep = xrun.env | {"OMP_NUM_THREADS": "1"}
    plain = json.loads(output_of(PYTHON, "main.py", cwd=xrun.folder, env=as_in_a_sweep))[1]
    assert list(seeded) == [plain] * 3


ENDINGS = """
    import atexit, gzip, os, sys, torch

    class Log:
        def __del__(self):
            print("finalized")

    if sys.argv[1] == "0":
        kept = gzip.open(os.environ["XRUN_OUTPUT_DIR"] + "/kept.gz", "wt")
        kept.write("whole")
    if sys.argv[1] == "1":
        kept = Log()
    atexit.register(print, "at exit")
    sys.stdout = open(1, "w", closefd=False) if sys.argv[1] == "2" else sys.stdout
    print("buffered", end=" ")
    if sys.argv[2] == "3":
        sys.exit(3)
"""


@pytest.mark.parametrize(("script", "code"), [("main.py", 0), ("main.py", 3), ("-mmain", 3)])
def test_a_quick_exit_loses_nothing(xrun, script, code):
    xrun.write("main.py", ENDINGS)
    jobs = sweep(xrun, PYTHON, script, "${i}", str(code), jobs=4, status=min(code, 1))
    assert [job[1:] for job in jobs] == [((code, None), "warm")] * 4
    usual = "buffered at exit\n"
    assert [job[0] for job in jobs] == [usual, usual + "finalized\n", usual, usual]
    assert gzip.decompress((xrun.job_dirs()[0] / "kept.gz").read_bytes()) == b"whole"


def test_a_job_with_nothing_to_finalize_skips_the_teardown(xrun):
    xrun.write("main.py", "import sys, torch\nkept = open('out', 'w') if sys.argv[1] == '1' else 0")
    jobs = sweep(xrun, PYTHON, "-v", "main.py", "${i}")
    assert [(job[2], "# cleanup" in job[0]) for job in jobs] == [
        ("warm", False),
        ("warm", True),
    ]


AT_EXIT_IN_C = """
#include <stdio.h>
#include <stdlib.h>
static void report(void) { puts("from C"); }
void start(void) { atexit(report); }
"""
OWN_FINALIZERS = """
    import ctypes, io, sys, torch

    class Text(io.StringIO):
        def __del__(self):
            print("from Python")

    kept = ctypes.CDLL("./own.so").start() if sys.argv[1] == "0" else Text()
"""


def test_a_jobs_own_library_and_stream_end_as_they_would(xrun):
    require("cc")
    xrun.write("own.c", AT_EXIT_IN_C)
    output_of("cc", "-shared", "-fPIC", "own.c", "-o", "own.so", cwd=xrun.folder)
    xrun.write("main.py", OWN_FINALIZERS)
    jobs = sweep(xrun, PYTHON, "main.py", "${i}")
    assert jobs == [(f"from {where}\n", (0, None), "warm") for where in ("C", "Python")]


LAST_LINES = """
    import atexit, os, sys, torch

    def end(how):
        if how == 0:
            raise SystemExit("text")
        if how == 1:
            raise KeyError(how)
        if how == 2:
            sys.stdout = open(os.open("/dev/full", os.O_WRONLY), "w")
            print("lost")
        if how == 3:
            atexit._run_exitfuncs()
            print("torch" in sys.modules)

    try:
        end(int(sys.argv[1]))
    finally:
        print(sys.getprofile(), file=sys.stderr)
"""


def test_a_quick_exit_has_the_status_of_a_whole_one(xrun):
    xrun.write("main.py", LAST_LINES)
    cold, warm = (
        sweep(xrun, PYTHON, "main.py", "${i}", jobs=5, settings=[f"launcher.warm={on}"], status=1)
        for on in ("false", "true")
    )
    assert [job[1:] for job in warm] == [((code, None), "warm") for code in (1, 1, 120, 0, 0)]
    assert [job[:2] for job in warm] == [job[:2] for job in cold]


def test_a_restart_is_warm_and_a_lone_job_is_not(xrun):
    attempt = "os.environ['TORCHELASTIC_RESTART_COUNT']"
    xrun.write("main.py", f"import os, heavy\nassert {attempt} == os.environ['LAST']")
    xrun("run", "launcher.max_restarts=2", "--", PYTHON, "main.py", env={"LAST": "2"})
    assert (imports(xrun), facts_of(xrun, xrun.show())[2]) == (1, "warm")
    xrun("run", "--", PYTHON, "main.py", env={"LAST": "0"})
    assert "cold, because it is the only job" in xrun("show", "last").stdout


def test_a_config_store_project_imports_its_packages_once(xrun):
    xrun.write(
        "main.py",
        """
        import heavy, hydra
        from hydra.core.config_store import ConfigStore

        ConfigStore.instance().store("config", {"lr": 1})

        @hydra.main(config_name="config", version_base="1.3")
        def main(config):
            print(config.lr)

        main()
        """,
    )
    xrun("run", "lr=2", "--", PYTHON, "main.py")
    assert (imports(xrun), xrun.log()) == (1, "2\n")


WAITING = """
    import heavy, os, subprocess, sys, time
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    open(f"started{sys.argv[1]}", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.02)
    print(getattr(heavy, "version", 1))
"""


def waiting_sweep(xrun):
    xrun.write("main.py", WAITING)
    words = ("run", "-m", "+i=0,1", "launcher.parallel=1", "--", PYTHON, "main.py", "${i}")
    submitter = xrun.start(*words)
    xrun.wait_for_files("started0")
    return submitter


@pytest.mark.parametrize("victim", ["server", "pool"])
def test_the_death_of_a_server_costs_no_job(xrun, victim):
    submitter = waiting_sweep(xrun)
    [process] = xrun.processes(victim)
    process.kill()
    wait_until(lambda: not xrun.processes("server"), "the server's end")
    xrun.write("go", "")
    submitter.ends_with(0)
    assert xrun.statuses() == ["succeeded"] * 2
    assert not xrun.processes()


def test_a_package_that_changes_is_imported_again(xrun):
    submitter = waiting_sweep(xrun)
    install(xrun, "version = 22")
    xrun.write("main.py", "print('edited')")
    xrun.write("go", "")
    submitter.ends_with(0)
    log, _, how = facts_of(xrun, xrun.show("last/1"))
    assert (log.splitlines()[-1], how) == ("22", "warm")


@pytest.mark.parametrize("victim", ["keep", "worker", "node", "run"])
def test_a_warm_job_leaves_no_process(xrun, victim):
    submitter = waiting_sweep(xrun)
    [process] = xrun.processes(victim)
    family = [*xrun.processes("sleep"), *xrun.processes("keep"), *xrun.processes("main.py", "0")]
    process.kill()

    def is_gone(each):
        try:
            return each.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, family)), "the job's processes to end")
    xrun.write("go", "")
    submitter.wait(timeout=240)
    xrun.wait_until_nothing_runs()
    assert xrun.statuses()[0] != "succeeded"


def test_a_job_that_waits_for_its_server_can_be_cancelled(xrun):
    install(xrun, "import time\ntime.sleep(600)")
    xrun.write("main.py", "import heavy\nprint()")
    submitter = xrun.start("run", "-m", "+i=0,1", "--", PYTHON, "main.py")
    xrun.wait_for_files("imports")
    xrun("cancel", "last")
    submitter.wait(timeout=240)
    assert xrun.statuses() == ["cancelled"] * 2
    assert not xrun.processes()


def test_a_hung_warm_job_shows_its_stack(xrun):
    xrun.write("main.py", "import heavy, time\nprint('up')\ntime.sleep(600)")
    settings = ("launcher.hang_timeout=8", "launcher.max_restarts=0", "-m", "+i=0")
    xrun("run", *settings, "--", PYTHON, "main.py", status=1)
    log, _, how = facts_of(xrun, xrun.show())
    assert how == "warm" and 'main.py", line 3' in log


def test_a_bridge_that_is_newer_than_the_sweep_is_no_changed_code(xrun):
    xrun.write("job.py", "import heavy\nimport xrun")
    # With a /tmp/xrun-UID of its own, the first job writes the bridge.
    script = f'mount -t tmpfs -o mode=700 none /tmp/xrun-{os.getuid()} && exec "$@"'
    require("unshare", root=True)
    xrun("run", "--", "true")
    xrun.prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    sweep(xrun, PYTHON, "job.py")
    assert [run["notices"] for run in xrun.runs()] == [[]] * 3
