"""Requeues, preemption, lost nodes, a silent controller and a site's limits, on real Slurm.

These are mostly waiting, so they all start together and each test collects one result.
"""

import contextlib
import itertools
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from harness import Xrun, wait_until
from slurm_cluster import start_cluster
from slurm_jobs import (
    WORKER,
    let_workers_finish,
    marks,
    on_slurm,
    reason,
    runs_by_slurms_word,
    spy_on,
    start_workers,
    wait_for_output,
)

SCENARIOS = {}
FORGETFUL = ("--nodes", "1", "--conf", "MinJobAge=2")


def scenario(*own_cluster):
    """With options of `slurm-cluster up` it gets a cluster of its own, else the shared one."""

    def register(function):
        SCENARIOS[function.__name__] = (function, own_cluster)
        return function

    return register


def went_on_in_its_directory(xrun, slurm, ranks=2):
    xrun("wait", "last")
    (run,) = xrun.runs()
    assert (run["status"], run["attempts"], len(xrun.job_dirs())) == ("succeeded", 2, 1)
    assert marks(xrun, "started") == [f"{a}.{rank}" for a in (0, 1) for rank in range(ranks)]
    assert slurm.wait_for_states(xrun, "COMPLETED")[0]["requeues"] == 1


def slurm_log(xrun):
    return "".join(log.read_text() for log in xrun.root.glob("*/slurm/*.log"))


@scenario()
def time_limit(xrun, slurm):
    words = ["launcher.nodes=2", "launcher.time=1m", "launcher.grace=10"]
    (started, _) = start_workers(xrun, *words, ranks=2, env={"SAVE": "7"})
    went_on_in_its_directory(xrun, slurm)
    assert marks(xrun, "saved") == ["0.0", "0.1"]
    assert "reached its time limit; requeue 1 of 3" in slurm_log(xrun)
    # Slurm's warning comes at any time in the first 40 s, and xrun waits for the last of them.
    assert started.with_name("saved.0.0").stat().st_mtime - started.stat().st_mtime > 30


@scenario()
def time_limit_with_no_warning(xrun, slurm):
    start_workers(xrun, "launcher.nodes=2", ranks=2)
    slurm("scontrol", "update", f"job={slurm.jobs(xrun)[0]['id']}", "EndTime=now+1")
    went_on_in_its_directory(xrun, slurm)


@scenario()
def requeue_by_an_operator(xrun, slurm):
    start_workers(xrun, "launcher.nodes=2", ranks=2)
    job = slurm.jobs(xrun)[0]["id"]
    slurm("scontrol", "requeuehold", job)
    slurm.wait_for_states(xrun, "PENDING")
    assert [run["status"] for run in runs_by_slurms_word(xrun)] == ["queued"]
    slurm("scontrol", "release", job)
    went_on_in_its_directory(xrun, slurm)


@scenario()
def the_last_task_of_an_array_requeues_only_itself(xrun, slurm):
    start_workers(xrun, "+a=1,2", "-m", ranks=2)
    slurm("scancel", "--batch", "--signal=USR1", slurm.jobs(xrun)[1]["id"])
    xrun("wait", "last/1")
    let_workers_finish(xrun)
    xrun("wait", "last")
    assert [job["requeues"] for job in slurm.jobs(xrun)] == [0, 1]


@scenario()
def a_requeue_may_kill_the_scontrol_that_asked_for_it(xrun, slurm):
    real = slurm.folder / "bin/scontrol"
    killed = f'[ "$1" != requeue ] || {{ {real} "$@" || exit; kill -TERM $$; }}'
    spy_on(xrun, slurm, "scontrol", before=killed)
    start_workers(xrun)
    slurm("scancel", "--batch", "--signal=USR1", slurm.jobs(xrun)[0]["id"])
    went_on_in_its_directory(xrun, slurm, ranks=1)


@scenario()
def requeues_run_out(xrun, slurm):
    start_workers(xrun, "launcher.max_requeues=1", env={"FOREVER": "1"})
    for attempt in (0, 1):
        xrun.wait_for_files(f"runs/*/0/started.{attempt}.0")
        slurm("scancel", "--batch", "--signal=USR1", slurm.jobs(xrun)[0]["id"])
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["failed"] and marks(xrun, "saved") == ["0.0", "1.0"]
    assert "no requeue left (launcher.max_requeues is 1)" in reason(xrun)
    slurm.wait_for_states(xrun, "FAILED")


@scenario()
def slurms_own_requeues_count_too(xrun, slurm):
    start_workers(xrun, "launcher.max_requeues=1", env={"FOREVER": "1"})
    for attempt in (0, 1):
        xrun.wait_for_files(f"runs/*/0/started.{attempt}.0")
        slurm("scontrol", "requeue", slurm.jobs(xrun)[0]["id"])
    xrun("wait", "last", status=1)
    assert "no requeue left" in reason(xrun) and marks(xrun, "started") == ["0.0", "1.0"]
    slurm.wait_for_states(xrun, "FAILED")


@scenario("--nodes", "2")
def preemption(xrun, slurm):
    start_workers(xrun, "launcher.nodes=2", "launcher.partition=low", ranks=2, env={"SAVE": "2"})
    slurm("sbatch", "-N2", "--exclusive", "--chdir=/", "--output=/dev/null", "--wrap=true")
    went_on_in_its_directory(xrun, slurm)
    assert marks(xrun, "saved") == ["0.0", "0.1"]
    assert "was preempted; requeue 1 of 3" in slurm_log(xrun)


@scenario("--nodes", "8")
def lost_nodes(xrun, slurm):
    """Three jobs at once: they lose their second node, their first, and one that they can spare."""
    words = ["launcher.nodes=2", "launcher.min_nodes=2,2,1", "launcher.sbatch.exclusive=true"]
    start_workers(xrun, *words, "-m", ranks=6)

    def host(index, attempt, rank):
        (mark,) = xrun.root.glob(f"*/{index}/started.{attempt}.{rank}")
        return mark.read_text().split()

    lost = [host(0, 0, 1)[0], host(1, 0, 0)[0], host(2, 0, 1)[0]]
    for node in lost:
        slurm.control("node-down", node)
    xrun("wait", "last")
    assert [(run["status"], run["attempts"]) for run in xrun.runs()] == [("succeeded", 2)] * 3
    assert [host(index, 1, 0)[1] for index in range(3)] == ["2", "2", "1"]
    assert (marks(xrun, "saved", 0), marks(xrun, "saved", 2)) == (["0.0"], ["0.0"])
    assert [job["requeues"] for job in slurm.jobs(xrun)] == [1, 1, 0]


@scenario("--nodes", "2")
def a_lost_node_with_no_requeues(xrun, slurm):
    start_workers(xrun, "launcher.nodes=2", "launcher.max_requeues=0", ranks=2)
    slurm.control("node-down", "n2")
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["failed"] and "node" in reason(xrun)
    assert slurm.jobs(xrun)[0]["state"] in ("NODE_FAIL", "FAILED")


def kill_together(processes):
    """None of them gets to see another's end."""
    for each in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(each)


def end_in_every_way_unwatched(xrun, slurm):
    """Returns the statuses once Slurm's controller has forgotten all of the jobs."""
    xrun.write("job.sh", 'touch "$XRUN_OUTPUT_DIR/started"; exec $1')
    ways = [
        ("true", []),
        ("false", []),
        ("true", ["launcher.setup=/bin/false"]),
        ("true", ["launcher.sbatch.hold=true"]),
        ("sleep 601", []),
        ("sleep 602", []),
    ]
    ids = []
    for program, words in ways:
        submitted = xrun(*on_slurm(*words), "--detach", "--", "sh", "job.sh", program)
        ids.append((submitted.stdout.strip(), submitted.stderr.split("Slurm job ")[1].split()[0]))
    xrun.wait_for_files("runs/*/0/started", 4)
    slurm("scancel", ids[3][1], ids[4][1])
    (batch,) = xrun.processes("slurm-job", str(xrun.root / ids[5][0]))
    kill_together([batch, *xrun.processes("sleep", "602")[0].parents()[:2]])
    wait_until(lambda: not slurm.jobs(xrun) or time.sleep(1), "Slurm to forget the jobs", 180)
    statuses = {run["sweep"]: run["status"] for run in runs_by_slurms_word(xrun)}
    assert "launcher.setup failed at: /bin/false" in reason(xrun, f"{ids[2][0]}/0")
    return [statuses[sweep] for sweep, _ in ids]


@scenario(*FORGETFUL)
def forgotten_jobs_without_sacct(xrun, slurm):
    statuses = end_in_every_way_unwatched(xrun, slurm)
    assert statuses == ["succeeded", "failed", "failed", "cancelled", "cancelled", "lost"]


@scenario(*FORGETFUL, "--accounting")
def forgotten_jobs_with_sacct(xrun, slurm):
    statuses = end_in_every_way_unwatched(xrun, slurm)
    assert statuses == ["succeeded", "failed", "failed", "cancelled", "cancelled", "failed"]


@scenario(*FORGETFUL)
def a_slow_sacct_is_asked_again(xrun, slurm):
    start_workers(xrun)
    (batch,) = xrun.processes("slurm-job")
    kill_together([batch, *xrun.processes("slurm-node"), *xrun.processes("worker")])
    wait_until(lambda: not slurm.jobs(xrun) or time.sleep(1), "Slurm to forget the job", 180)
    slow = xrun.write("slow", "")
    spy_on(xrun, slurm, "sacct", before=f"[ ! -e {slow} ] || sleep 600")
    wait_until(lambda: "accounting in time" in xrun("ls").stderr, "sacct to be asked")
    assert xrun.statuses() == ["running"]
    slow.unlink()
    assert [run["status"] for run in runs_by_slurms_word(xrun)] == ["lost"]


@scenario("--nodes", "1", "--accounting", "--conf", "AccountingStorageEnforce=limits")
def a_limit_on_queued_jobs(xrun, slurm):
    slurm("sacctmgr", "--immediate", "modify", "user", "root", "set", "MaxSubmitJobs=3")
    probe = ["sbatch", "--test-only", "--array=0-3", "--wrap=true"]
    wait_until(lambda: xrun.start_command(probe).wait() != 0, "the limit to hold")
    start_workers(xrun, "+a=range(7)", "-m", "launcher.sbatch.clusters=test", ranks=3)
    assert sorted(xrun.statuses()) == ["queued"] * 4 + ["running"] * 3
    let_workers_finish(xrun)
    xrun.wait_for_files("runs/*/*/started.0.0", 7)  # by the driver that --detach left behind
    xrun("wait", "last")
    assert len(slurm.jobs(xrun)) == 7

    slurm("sacctmgr", "--immediate", "modify", "user", "root", "set", "MaxSubmitJobs=0")
    wait_until(
        lambda: xrun.start_command([*probe[:2], probe[3]]).wait() != 0, "the account to be shut"
    )
    assert "launcher.account" in xrun(*on_slurm("-m", "+a=1,2"), "--", "true", status=1).stderr


@scenario("--nodes", "2")
def nodes_whose_names_do_not_resolve(xrun, slurm):
    hosts, conf = (slurm.folder / "etc" / name for name in ("hosts", "slurm.conf"))
    addresses = ",".join(re.findall(r"(?m)^(\S+) n\d$", hosts.read_text()))
    conf.write_text(
        conf.read_text().replace("NodeName=n[1-2]", f"NodeName=n[1-2] NodeAddr={addresses}")
    )
    hosts.write_text(re.sub(r"(?m) n(\d)$", r" host\1", hosts.read_text()))
    slurm("scontrol", "reconfigure")
    xrun(
        *on_slurm("launcher.nodes=2", "launcher.join_timeout=60"),
        "--",
        "sh",
        "-c",
        "! getent hosts n1",
    )


@scenario()
def a_cluster_that_a_variable_names_is_asked_later_too(xrun, slurm):
    calls = spy_on(xrun, slurm, "squeue")
    spy_on(
        xrun,
        slurm,
        "sbatch",
        before='for a; do shift; [ $a = --clusters=far ] || set -- "$@" "$a"; done\n'
        'sed -i /clusters=far/d "$a"',
    )
    xrun(
        *on_slurm("launcher.sbatch.hold=true", "--detach"),
        "--",
        "true",
        env={"SBATCH_CLUSTERS": "far"},
    )
    assert xrun.statuses() == ["queued"]
    assert calls() and all("--clusters=far" in call for call in calls())


@scenario()
def an_image_runs_under_apptainer(xrun, slurm):
    settings = ["launcher.image=debian:12", "launcher.srun.job_name=inner", "launcher.nodes=2"]
    assert "pyxis or Apptainer" in xrun(*on_slurm(*settings), "--", "true", status=1).stderr
    xrun.write("bin/apptainer", """
        #!/bin/sh
        export IMAGE=$6 MOUNTS=$3 && cd "$5" && shift 6 && exec "$@"
    """)  # fmt: skip
    setup = f"launcher.setup='PATH={xrun.folder}/bin:$PATH'"
    xrun(*on_slurm(*settings, setup), "--", "sh", "-c", "echo $IMAGE $MOUNTS; squeue -hs -o%j")
    image, mounts, *steps = xrun.log(rank=1).split()
    assert image == "docker://debian:12" and f"{xrun.folder}:{xrun.folder}" in mounts.split(",")
    assert "inner" in steps


@scenario("--nodes", "1", "--conf", "MaxArraySize=4")
def parallel_holds_across_split_arrays_and_shapes(xrun, slurm):
    calls = spy_on(xrun, slurm, "sbatch")
    xrun.write("job.sh", f"cd {xrun.private}; echo 1 >> changes; sleep 1; echo -1 >> changes")
    words = ["+a=range(5)", "launcher.cpus_per_proc=1,2", "launcher.parallel=2", "-m", "--detach"]
    xrun(*on_slurm(*words), "--", "sh", "job.sh")
    assert len(calls()) == 4 and not xrun.processes("wait")
    xrun("wait", "last")
    changes = [int(line) for line in (xrun.private / "changes").read_text().split()]
    assert len(changes) == 20 and max(itertools.accumulate(changes)) == 2


@scenario()
def parallel_holds_for_jobs_that_come_one_by_one(xrun, slurm):
    xrun.write("worker.sh", WORKER)
    words = ["+a=range(3)", "launcher.parallel=2", "launcher.sbatch.hold=true", "-m"]
    driver = xrun.start(*on_slurm(*words), "--", "sh", "worker.sh")
    wait_for_output(driver, "JobHeldUser")
    for index in range(3):
        xrun("cancel", f"last/{index}")
        xrun("resume", f"last/{index}", "--detach")
    singles = [job["id"] for job in slurm.jobs(xrun) if "_" not in job["id"]]
    slurm("scontrol", "release", ",".join(singles))
    xrun.wait_for_files("runs/*/*/started.0.0", 2)
    wait_until(lambda: slurm.jobs(xrun)[-1]["reason"] == "Dependency", "the third to wait")
    let_workers_finish(xrun)
    xrun("wait", "last")


@scenario("--nodes", "1", "--conf", "MessageTimeout=5")
def a_silent_controller(xrun, slurm):
    init = psutil.Process(int((slurm.folder / "run" / "slurmctld.pid").read_text().split()[0]))
    (controller,) = init.children()
    calls = spy_on(xrun, slurm, "sbatch")
    os.kill(controller.pid, signal.SIGSTOP)
    submitter = xrun.start(*on_slurm("+a=1,2"), "-m", "--", "true")
    wait_for_output(submitter, "sbatch gave no answer")
    submitter.kill()
    submitter.wait()
    assert "cannot reach Slurm" in xrun("ls").stderr and xrun.statuses() == ["queued"] * 2
    os.kill(controller.pid, signal.SIGCONT)
    xrun("wait", "last")
    assert len(calls()) == 1
    slurm.wait_for_states(xrun, "COMPLETED", "COMPLETED")


@scenario()
def a_submission_that_never_arrived_is_made_again(xrun, slurm):
    lost = xrun.private / "lost.sh"
    lose_the_first = f"""for script; do :; done
        [ -e {lost} ] || {{ cp "$script" {lost}; echo 'Socket timed out' >&2; exit 1; }}"""
    calls = spy_on(xrun, slurm, "sbatch", before=lose_the_first)
    xrun(*on_slurm(), "--", "true")
    assert len(calls()) == 2
    slurm("sbatch", lost)  # it arrives after all
    slurm.wait_for_states(xrun, "COMPLETED", "FAILED")
    assert xrun.runs()[0]["attempts"] == 1 and "given up" in slurm_log(xrun)


@scenario()
def one_query_covers_all_jobs_at_a_falling_rate(xrun, slurm):
    calls = spy_on(xrun, slurm, "squeue")
    words = ["+a=range(10)", "launcher.cpus_per_proc=1,2", "launcher.sbatch.hold=true", "-m"]
    submitter = xrun.start(*on_slurm(*words), "--", "true")

    def pauses():
        times = [float(call.split()[0]) for call in calls()]
        return [later - earlier for earlier, later in itertools.pairwise(times)]

    wait_until(lambda: max(pauses(), default=0) > 6, "the queries to become rare")
    submitter.kill()
    submitter.wait()
    before = len(calls())
    xrun("ls")
    assert len(calls()) == before + 1


def play(name, xrun, shared):
    function, options = SCENARIOS[name]
    with start_cluster(*options) if options else contextlib.nullcontext(shared) as slurm:
        try:
            function(xrun, slurm.serve(xrun))
        finally:
            slurm.cancel_all(xrun)
            xrun.close()


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    chosen = [
        item.callspec.params["name"] for item in request.session.items if item.path == request.path
    ]
    folders = tmp_path_factory.mktemp
    with start_cluster() as cluster, ThreadPoolExecutor(len(chosen)) as pool:
        yield {
            name: pool.submit(play, name, Xrun(folders("slurm"), folders("x")), cluster)
            for name in chosen
        }


@pytest.mark.parametrize("name", SCENARIOS)
def test_slurm(name, results):
    results[name].result()
