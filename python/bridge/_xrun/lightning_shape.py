"""Makes the ranks that a Trainer or a Fabric asks for and those of its job agree."""

from __future__ import annotations

import os
import sys
from typing import Any

from _xrun import job
from _xrun.hooks import Call, Refusal, around

RANK_VARIABLES = (
    "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE",
    "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "SLURM_NTASKS",
)  # fmt: skip
has_trained = False


def count_of(devices: object) -> int | None:
    """Returns nothing if Lightning is to take all that it finds."""
    if isinstance(devices, str):
        words = [word for word in devices.strip("[]").split(",") if word.strip()]
        return len(words) if "," in devices else int(devices) if devices.isdigit() else None
    if isinstance(devices, int):
        return devices if devices > 0 else None
    return len(devices) if hasattr(devices, "__len__") else None


def starts_own_ranks(strategy: object) -> bool:
    name = strategy if isinstance(strategy, str) else getattr(strategy, "_start_method", "")
    return any(method in name for method in ("spawn", "fork", "notebook"))


def ask_for_shape(devices: int, nodes: int, is_spawned: bool, uses_gpus: bool) -> None:
    if job.has("may_reshape") and nodes == 1 and not has_trained:
        job.note("r", f"{devices} {is_spawned:d} {uses_gpus:d}")
        job.say(f"the script asks for {devices} devices, so the job starts again with them")
        sys.stdout.flush()
        os._exit(1)
    settings = [f"launcher.nodes={nodes}"] if nodes > 1 else []
    if has_trained:
        settings += ["launcher.rank_env=false"] + [f"launcher.gpus_per_proc={devices}"] * uses_gpus
    elif is_spawned:
        settings += ["launcher.procs_per_node=1"] + [
            f"launcher.gpus_per_proc={devices}"
        ] * uses_gpus
    else:
        settings.append(f"launcher.procs_per_node={devices}")
    raise Refusal(
        f"the script asks Lightning for {nodes} x {devices} device(s), and the job has "
        f"{job.ranks // job.ranks_a_node} x {job.ranks_a_node} rank(s). Add {' '.join(settings)}"
    )


def agree_on_shape(call: Call) -> None:
    if os.environ.get("TORCHELASTIC_RUN_ID") != os.environ["XRUN_RUN_ID"]:
        return  # the ranks are Lightning's own, or another launcher's
    gpus = float(os.environ.get("XRUN_GPUS_PER_PROC", 0))
    uses_gpus = gpus > 0 and str(call["accelerator"]).lower() != "cpu"
    devices, nodes = count_of(call["devices"]), call["num_nodes"]
    is_spawned = starts_own_ranks(call["strategy"])
    if is_spawned and job.ranks == 1 and (not uses_gpus or gpus >= (devices or 1)):
        for name in RANK_VARIABLES:
            os.environ.pop(name, None)
        return
    if job.ranks > 1 and devices is None:
        devices = call["devices"] = job.ranks_a_node
    if job.ranks > job.ranks_a_node and nodes is None and devices == job.ranks_a_node:
        nodes = call["num_nodes"] = job.ranks // job.ranks_a_node
    wanted = (devices or 1) * (nodes or 1)
    # One device may be meant for a test on rank 0 alone.
    if wanted > 1 and (is_spawned or wanted != job.ranks):
        ask_for_shape(devices or 1, nodes or 1, is_spawned, uses_gpus)


def refuse_training_alone(world_size: int) -> None:
    global has_trained
    has_trained = True
    if world_size == 1 and job.ranks > 1 and "TORCHELASTIC_RUN_ID" in os.environ:
        raise Refusal(
            f"the job has {job.ranks} ranks and Lightning has one device, so each rank would train "
            f"alone. Give it devices={job.ranks_a_node}, or leave out launcher.procs_per_node"
        )


def hook_fabric(module: Any) -> None:
    around(module.Fabric, "__init__", agree_on_shape)
    for name in ("setup", "setup_module"):
        around(module.Fabric, name, lambda call: refuse_training_alone(call["self"].world_size))
