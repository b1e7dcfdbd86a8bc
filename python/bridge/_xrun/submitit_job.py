"""Lets `submitit.JobEnvironment()` answer, as it does in a job that submitit has started."""

from __future__ import annotations

import os

from _xrun import job


def describe(_: object) -> None:
    if "SUBMITIT_EXECUTOR" in os.environ:
        return
    on_slurm = "SLURM_JOB_ID" in os.environ and "SLURM_NTASKS" in os.environ
    os.environ.update(SUBMITIT_EXECUTOR="slurm" if on_slurm else "local")
    os.environ.setdefault("SUBMITIT_FOLDER", job.directory)
    if not on_slurm:
        os.environ.update(
            SUBMITIT_LOCAL_JOB_ID=os.environ["XRUN_RUN_ID"],
            SUBMITIT_LOCAL_NTASKS=str(job.ranks),
            SUBMITIT_LOCAL_JOB_NUM_NODES=str(job.ranks // job.ranks_a_node),
            SUBMITIT_LOCAL_NODEID=str(job.rank // job.ranks_a_node),
            SUBMITIT_LOCAL_GLOBALID=str(job.rank),
            SUBMITIT_LOCAL_LOCALID=str(job.rank % job.ranks_a_node),
        )
