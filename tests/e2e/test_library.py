"""xrun::main and xrun::launch, in a real program with threads."""

import json
import math
import shutil
from pathlib import Path

import pytest
from harness import json_lines
from library_user import USER, launch, results_in, run_user

# ---- xrun::main


def test_an_app_sweeps_its_config_tree_and_browses_the_results(xrun):
    xrun.write("conf/config.yaml", "defaults: [{model: small}, _self_]\nlr: 1\ntwice: ${lr}${lr}")
    xrun.write("conf/model/small.yaml", "width: 8")
    run_user(xrun, "-m", "lr=2,3", "launcher.procs_per_node=2", env={"PATH": "/usr/bin:/bin"})

    assert len(xrun.job_dirs()) == 2
    [seen] = results_in(xrun.log("last/1", rank=1))
    assert (seen["rank"], seen["world_size"]) == (1, 2)
    assert seen["config"] == {"model": {"width": 8}, "lr": 3, "twice": "33"}
    [row] = json_lines(run_user(xrun, "ls", "--json", "--where", "lr=2"))
    assert (row["status"], row["metrics"]["loss"]) == ("succeeded", 0.5)

    help = run_user(xrun, "--help")
    assert "library_user [OPTIONS]" in help and "model: small" in help and "resume" in help
    assert "Did you mean 'lr'" in run_user(xrun, "lrr=1", status=2)


def test_plain_xrun_resumes_and_repeats_an_apps_runs(xrun):
    assert "not yet" in run_user(xrun, "+how=fail_once", status=1)
    xrun("resume", "last")
    assert results_in(xrun.log())[0]["attempt"] == 1
    xrun("rerun", "last", "how=well")
    assert results_in(xrun.log())[0]["config"] == {"how": "well"}


def test_a_detached_app_outlives_its_program(xrun):
    copy = Path(shutil.copy(USER, xrun.folder / "my ${app}"))
    started = xrun.start_command([copy, "+how=fail_once", "--detach"])
    started.ends_with(0)
    xrun("wait", "last", status=1)
    copy.unlink()
    xrun("resume", "last")
    assert results_in(xrun.log())[0]["attempt"] == 1


def test_a_job_whose_app_is_gone_says_so(xrun):
    copy = Path(shutil.copy(USER, xrun.folder / "app"))
    xrun.start_command([copy, "+how=fail_once", "xrun.snapshot=false"]).ends_with(1)
    copy.unlink()
    assert "Is that program still there?" in xrun("resume", "last", status=1).stderr


def test_another_app_does_not_run_the_job_of_one_that_is_gone(xrun):
    copy = Path(shutil.copy(USER, xrun.folder / "app"))
    xrun.start_command([copy, "+how=fail_once", "xrun.snapshot=false"]).ends_with(1)
    copy.unlink()
    assert "Is that program still there?" in run_user(xrun, "resume", "last", status=1)


def test_an_app_searches(xrun):
    search = ["sweeper=tpe", "sweeper.trials=3", "sweeper.metric=loss", "+x=interval(0,1)"]
    run_user(xrun, "-m", *search)
    assert len({run["config"]["x"] for run in xrun.runs()}) == 3
    assert xrun.statuses() == ["succeeded"] * 3


def test_an_app_has_a_launcher_of_its_own(xrun):
    run_user(xrun, "launcher=refuser", "launcher.excuse=closed", status=1)
    assert xrun.show()["failure"]["reason"] == "closed"


def test_a_task_cannot_launch(xrun):
    assert "a worker can never launch" in run_user(xrun, "+how=launch", status=1)
    assert len(xrun.runs()) == 1


# ---- xrun::launch


def test_each_rank_is_a_fresh_process_that_gives_a_result(xrun):
    result = launch(xrun, "describe", ranks=3, config={"n": 7})

    assert (result["status"], result["error"]) == ("succeeded", "")
    values = [rank["value"] for rank in result["ranks"]]
    assert [(v["rank"], v["world_size"], v["config"]) for v in values] == [
        (rank, 3, {"n": 7}) for rank in range(3)
    ]
    assert len({value["pid"] for value in values}) == 3
    [run] = xrun.runs()
    assert (run["id"], run["dir"]) == (result["id"], result["dir"])
    assert (run["config"], run["metrics"]) == ({"n": 7}, {"loss": 0.5})
    assert not xrun.processes()


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        "1e3",
        'a\nb\0 "é" ${lr} \\${x} \\\\${oc.env:HOME}\\',
        [2**70, -math.inf, 1.0, True, {"a.b": [], "null": {}}],
        "x" * 100_000,
    ],
    ids=["null", "empty", "like-a-number", "text", "nested", "long"],
)
def test_values_travel_unchanged(xrun, value):
    [rank] = launch(xrun, "echo", config={"value": value})["ranks"]
    assert repr(rank["value"]) == repr(value)


def test_bytes_that_are_no_text_travel_unchanged(xrun):
    [rank] = launch(xrun, "echo", config={"value": "\udcff\udcc3"})["ranks"]  # FF C3
    assert rank["yaml"] == '"\\uDCFF\\uDCC3"\n'


def test_config_keys_may_have_the_names_of_settings(xrun):
    config = {"launcher": "mine", "xrun": {"a": 1}, "hydra": 2, "defaults": [3]}
    assert launch(xrun, "describe", config=config)["ranks"][0]["value"]["config"] == config


def test_threads_launch_at_once(xrun):
    requests = [f"{{function: echo, ranks: 2, config: {{value: {n}}}}}" for n in range(8)]
    results = results_in(run_user(xrun, "launch", *requests))
    assert [[rank["value"] for rank in r["ranks"]] for r in results] == [[n, n] for n in range(8)]
    assert len(xrun.job_dirs()) == 8


@pytest.mark.parametrize(
    ("how", "error"),
    [
        ("throw", 'rank 1 says "no"'),
        ("die", "was killed by SIGKILL"),
        ("launch", "a worker can never launch"),
        ("large", "Write it to Rank::output_dir"),
        ("keys", "must be scalars that differ"),
    ],
)
def test_a_failing_rank_gives_its_error_and_stops_the_others(xrun, how, error):
    result = launch(xrun, "misbehave", ranks=3, config={"how": how})

    assert result["status"] == "failed"
    assert "rank 1" in result["error"] and error in result["error"]
    assert error in result["ranks"][1]["error"]
    for rank in (0, 2):
        assert result["ranks"][rank]["error"].startswith("stopped with the job: rank 1")
    assert xrun.statuses() == ["failed"]
    assert not xrun.processes()


def test_settings_and_root_reach_the_job(xrun):
    result = launch(xrun, "fail_once", settings={"max_restarts": 1}, root="else${where}")
    assert result["ranks"][0]["value"] == 1
    assert Path(result["dir"]).parents[1] == xrun.folder / "else${where}"


def test_a_map_among_the_settings_adds_to_the_sites(xrun):
    xrun.write("conf/xrun/launcher/lab.yaml", "name: local\nenv: {SITE: one}")
    result = launch(
        xrun, "size", launcher="lab", settings={"env": {"MINE": "two"}}, config={"a": 1}
    )
    assert result["ranks"][0]["value"] == 1
    spec = json.loads(Path(result["dir"], "job.json").read_text())
    assert spec["resources"]["env"] == {"SITE": "one", "MINE": "two"}


def test_a_rank_that_exits_with_no_result_is_no_success(xrun):
    result = launch(xrun, "exit")
    assert result["status"] == "failed"
    assert result["error"] == "rank 0: it exited before the function returned"


def test_nothing_starts_after_a_stop_was_requested(xrun):
    result = launch(xrun, "describe", ranks=2, is_cancelled=True)
    assert (result["status"], len(result["ranks"])) == ("cancelled", 2)
    assert not xrun.root.exists()


def test_init_takes_a_supervisors_options_in_any_order(xrun):
    launch(xrun, "fail_once")
    [spec] = xrun.root.glob("*/specs/0.json")
    run_user(xrun, "node", "--node-rank", "0", f"--spec={spec}", env={"TEST_ONLY_INIT": "1"})
    assert xrun.show()["status"] == "succeeded"


def test_init_takes_a_driver_in_the_background(xrun):
    launch(xrun, "describe")
    words = ["xrun-background", "wait", "last", "--root", xrun.root]
    assert "succeeded" in run_user(xrun, *words, env={"TEST_ONLY_INIT": "1"})


def test_ranks_know_their_places_whatever_a_site_has_set(xrun):
    result = launch(xrun, "describe", ranks=2, settings={"rank_env": False})
    assert [rank["value"]["rank"] for rank in result["ranks"]] == [0, 1]


def test_a_program_that_was_replaced_does_not_launch_the_new_one(xrun):
    shutil.copy(USER, xrun.folder / "app")
    script = f'exec 9<app; rm app; cp {USER} app; exec /proc/self/fd/9 launch "{{function: wait}}"'
    assert "has been replaced" in xrun.start_command(["sh", "-c", script]).ends_with(3)


def test_a_job_that_never_starts_has_an_error_for_each_rank(xrun):
    result = launch(xrun, "describe", ranks=2, launcher="refuser", settings={"excuse": "closed"})
    assert [rank["error"] for rank in result["ranks"]] == ["closed", "closed"]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("describe", {"env": {"TEST_WITHOUT_INIT": "1"}}, "needs a call of xrun::init()"),
        ("descibe", {}, "Did you mean 'describe'?"),
        ("describe", {"ranks": 3, "nodes": 2}, "cannot share 3 rank(s) among 2 node(s)"),
        ("describe", {"nodes": 0}, "among 0 node(s)"),
        ("describe", {"launcher": "slrum"}, "Did you mean 'slurm'?"),
        ("describe", {"settings": {"tiem": 1}}, "Did you mean 'time'?"),
        ("describe", {"settings": {"nodes": 2}}, "Set LaunchOptions::ranks"),
    ],
)
def test_a_refusal_creates_nothing(xrun, function, options, message):
    assert message in launch(xrun, function, **options)["refused"]
    assert not xrun.root.exists()


def test_a_stop_token_cancels_the_job(xrun):
    caller = xrun.start_command([USER, "launch", "{function: wait, ranks: 2}"])
    xrun.wait_for_files("runs/*/0/waiting.*", 2)
    xrun.write("cancel", "")
    assert results_in(caller.ends_with(0))[0]["status"] == "cancelled"
    assert not xrun.processes()


@pytest.mark.parametrize("closed", ["", ">&-", ">&- 2>&-"])
def test_the_job_ends_with_its_caller(xrun, closed):
    command = [USER, "launch", "{function: wait, ranks: 2}"]
    caller = xrun.start_command(["sh", "-c", f'exec "$@" {closed}', "sh", *command])
    xrun.wait_for_files("runs/*/0/waiting.*", 2)
    caller.kill()
    xrun.wait_until_nothing_runs()
    assert xrun.statuses() == ["cancelled"]


def test_the_caller_learns_that_its_driver_was_killed(xrun):
    caller = xrun.start_command([USER, "launch", "{function: wait}"])
    xrun.wait_for_files("runs/*/0/waiting.*")
    [driver] = xrun.processes("xrun-launch")
    driver.kill()
    assert "ended early" in caller.ends_with(3)
    xrun.wait_until_nothing_runs()
