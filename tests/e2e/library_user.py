"""Runs tests/library/user.cpp, a program on xrun's library."""

import json

import yaml
from harness import BUILD

USER = BUILD / "tests/library_user"


def run_user(xrun, *args, status=0, env=None):
    return xrun.start_command([USER, *args], env=env).ends_with(status)


def results_in(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def launch(xrun, function, env=None, **options):
    request = json.dumps({"function": function, **options}).replace("Infinity", ".inf")
    [result] = results_in(run_user(xrun, "launch", request, env=env))
    return result


def assert_library_works_on_a_cluster(xrun, launcher, **settings):
    """Both ways in, on two nodes."""
    shape = {"ranks": 4, "nodes": 2, "launcher": launcher, "settings": settings}
    result = launch(xrun, "describe", config={"n": 7}, **shape)
    assert result["status"] == "succeeded", result
    values = [rank["value"] for rank in result["ranks"]]
    assert [(v["rank"], v["local_rank"], v["config"]) for v in values] == [
        (rank, rank % 2, {"n": 7}) for rank in range(4)
    ]
    assert len({rank["host"] for rank in result["ranks"]}) == 2

    xrun.write(f"conf/xrun/launcher/{launcher}.yaml", yaml.safe_dump(settings | {"nodes": 2}))
    run_user(xrun, "-m", "+n=1,2", f"launcher={launcher}")
    for index in (0, 1):
        [seen] = results_in(xrun.log(f"last/{index}", rank=1))
        assert (seen["rank"], seen["world_size"], seen["config"]) == (1, 2, {"n": index + 1})
    assert [run["metrics"] for run in xrun.runs()] == [{"loss": 0.5}] * 3
