"""Many short jobs in one allocation, and a driver that is a job."""

# ruff: noqa: F811

from harness import PYTHON, wait_until
from search_on_cluster import TRIAL
from slurm_cluster import cluster, slurm  # noqa: F401
from slurm_jobs import on_slurm

# The jobs from 2 on wait for the file `go`. Job 1 fails.
JOB = """
    n=$(basename $XRUN_OUTPUT_DIR); echo $n >> $TEST_MARK/starts; touch $XRUN_OUTPUT_DIR/started
    trap 'exit 1' TERM
    [ $n -lt 2 ] || until [ -e $TEST_MARK/go ]; do sleep 0.2; done
    [ $n != 1 ]
"""


def submit(xrun, jobs, *words):
    xrun(*on_slurm("-m", f"+n=range({jobs})", *words), "--detach", "--", "sh", "-c", JOB)


def starts(xrun):
    return "".join(sorted((xrun.private / "starts").read_text().split()))


def test_packed_jobs_run_warm_and_each_has_its_own_record(xrun, slurm):
    xrun.write("job.py", "import sys, yaml, xrun\nxrun.log(n=int(sys.argv[1]))")
    pack = ("launcher.pack=4", "launcher.sbatch.cpus-per-task=2")
    xrun(*on_slurm("-m", "+n=range(6)", *pack), "--", PYTHON, "job.py", "${n}")
    assert [run["metrics"] for run in xrun.runs()] == [{"n": n} for n in range(6)]
    assert xrun.show("last/3")["ranks"][0]["python_start"] == "warm"
    slurm.wait_for_states(xrun, "COMPLETED", "COMPLETED")


def test_a_pack_uses_all_cores_of_an_exclusive_node(xrun, slurm):
    shape = ("launcher.cpus_per_proc=1", "launcher.memory=null", "launcher.sbatch.exclusive=true")
    submit(xrun, 4, "launcher.pack=4", *shape)
    wait_until(lambda: xrun.statuses()[2:] == ["running"] * 2, "two jobs at once")
    (xrun.private / "go").touch()
    xrun("wait", "last", status=1)


def test_each_job_of_a_pack_has_its_own_status_cancel_and_requeue(xrun, slurm):
    submit(xrun, 6, "launcher.pack=6", "launcher.sbatch.cpus-per-task=2", "launcher.max_requeues=1")
    side_by_side = ["succeeded", "failed", "running", "running", "queued", "queued"]
    wait_until(lambda: xrun.statuses() == side_by_side, "two jobs at once")
    xrun("cancel", "last/5")
    xrun("cancel", "last/2")
    xrun.wait_for_files("runs/*/4/started")
    [job] = slurm.jobs(xrun)
    # Jobs ended in the first allocation, so that uses up no requeue.
    for requeues in (1, 2):
        slurm("scancel", "--batch", "--signal=USR1", job["id"])
        wait_until(lambda n=requeues: slurm.jobs(xrun)[0]["requeues"] == n, "the requeue")
        wait_until(lambda n=requeues: len(starts(xrun)) == 5 + 2 * n, "the two to start again")
    (xrun.private / "go").touch()
    xrun("wait", "last", status=1)
    assert "".join(status[0] for status in xrun.statuses()) == "sfcssc"
    assert starts(xrun) == "012333444"


def test_a_job_leaves_a_pack_that_waits_and_the_last_takes_it_along(xrun, slurm):
    submit(xrun, 4, "launcher.pack=2", "launcher.sbatch.hold=true")
    for index in (1, 2, 3):
        xrun("cancel", f"last/{index}")
    [first] = (job for job in slurm.jobs(xrun) if job["state"] != "CANCELLED")
    slurm("scontrol", "release", first["id"])
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["succeeded"] + ["cancelled"] * 3 and starts(xrun) == "0"


def test_children_go_by_their_own_parent_in_a_pack(xrun, slurm):
    submit(xrun, 2, "launcher.pack=2", "launcher.sbatch.hold=true", "--name", "parents")
    xrun(*on_slurm("--from", "parents"), "--detach", "--", "true")
    assert not xrun.processes()
    slurm("scontrol", "release", slurm.jobs(xrun)[0]["id"])
    xrun("wait", "last", status=1)
    assert [xrun.show(f"last/{index}")["status"] for index in (0, 1)] == ["succeeded", "cancelled"]


def test_a_search_is_driven_by_a_job(xrun, slurm):
    search = ["sweeper=tpe", "sweeper.trials=4", "sweeper.metric=loss", "sweeper.pruner=asha"]
    search += ["launcher.parallel=1", "+x=interval(0,1)", "launcher.driver_job.time=10"]
    told = xrun(*on_slurm("-m", *search), "--detach", "--", "sh", "-c", TRIAL).stderr
    assert "the sweep's driver is Slurm job" in told
    assert all("SLURM_JOB_ID" in process.environ() for process in xrun.processes())
    slurm.wait_for_states(xrun, "COMPLETED", "COMPLETED", "COMPLETED", "CANCELLED", "COMPLETED")
    assert xrun.statuses() == ["succeeded", "succeeded", "pruned", "succeeded"]


def test_a_driver_job_goes_on_after_its_time_limit_and_a_killed_submitter(xrun, slurm):
    search = ["sweeper=random", "sweeper.trials=4", "launcher.parallel=1", "+x=interval(0,1)"]
    script = JOB.replace("[ $n != 1 ]", "true")
    run = xrun.start(*on_slurm("-m", "launcher.driver_job=true", *search), "--", "sh", "-c", script)
    xrun.wait_for_files("runs/*/2/started")
    run.kill()
    driver = run.output().split("driver is Slurm job ")[1].split()[0]
    log = xrun.wait_for_files("runs/*/slurm/driver.log")[0]
    wait_until(lambda: "job 2" in log.read_text(), "the driver's job")
    slurm("scancel", "--batch", "--signal=USR1", driver)
    wait_until(lambda: slurm.jobs(xrun)[1]["requeues"] == 1, "the requeue")
    (xrun.private / "go").touch()
    slurm.wait_for_states(xrun, *["COMPLETED"] * 5)
    assert starts(xrun) == "0123"
