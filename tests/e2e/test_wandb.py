"""A job is one Weights & Biases run. The real client is used, offline."""

from harness import PYTHON

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}


def test_all_ranks_and_attempts_join_one_run(xrun):
    xrun.write(
        "train.py",
        """
        import os, pathlib, sys, time
        import wandb

        with wandb.init() as run:
            run.log({"loss": 1})
        print("joined", run.id, run.name, run.group)
        attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
        pathlib.Path(f"done.{attempt}.{os.environ['RANK']}").touch()
        while not all(os.path.exists(f"done.{attempt}.{rank}") for rank in (0, 1)):
            time.sleep(0.1)
        sys.exit(attempt == "0")
        """,
    )
    private = {f"WANDB_{kind}_DIR": str(xrun.private) for kind in ["CACHE", "CONFIG", "DATA"]}
    shape = ["launcher.procs_per_node=2", "launcher.max_restarts=1"]
    xrun("run", *shape, "--", PYTHON, "train.py", env=OFFLINE | private)

    run = xrun.show()
    joined = f"joined {run['id']} {run['sweep']}/0 {run['sweep']}\n"
    assert [xrun.log(rank=rank).count(joined) for rank in (0, 1)] == [2, 2]
    (job,) = xrun.job_dirs()
    assert {file.name for file in job.glob("wandb/offline-*/*.wandb")} == {f"run-{run['id']}.wandb"}


def test_the_users_variables_win(xrun):
    command = ["sh", "-c", "echo $WANDB_RUN_ID $WANDB_NAME $WANDB_RESUME"]
    xrun("run", "launcher.env.WANDB_NAME=mine", "--", *command, env={"WANDB_RUN_ID": "given"})
    assert "given mine allow\n" in xrun.log()
