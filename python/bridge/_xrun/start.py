"""Installs the bridge. Importing this module is what starts it."""

from __future__ import annotations

import atexit
import os
import sys

from _xrun import frozen_code, hooks, job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

first_modules = set(sys.modules)
# The function that hooks each module, as MODULE.FUNCTION within the bridge.
HOOKS = {
    "hydra._internal.hydra": "hydra_app.hook_jobs",
    "hydra.main": "hydra_app.hook_arguments",
    "jsonargparse": "typed_flags.hook",
    "lightning.fabric.fabric": "lightning_shape.hook_fabric",
    "lightning.pytorch.callbacks.model_checkpoint": "follow_ups.hook_lightning",
    "lightning.pytorch.trainer.trainer": "lightning_trainer.hook",
    "lightning_fabric.fabric": "lightning_shape.hook_fabric",
    "mlflow.tracking.client": "trackers.hook_mlflow",
    "omegaconf.base": "settling.hook_resolvers",
    "pdb": "debugger.hook_pdb",
    "pytorch_lightning.callbacks.model_checkpoint": "follow_ups.hook_lightning",
    "pytorch_lightning.trainer.trainer": "lightning_trainer.hook",
    "tensorboard.summary.writer.event_file_writer": "event_files.hook",
    "tensorboardX.event_file_writer": "event_files.hook",
    "torch.distributed.distributed_c10d": "ending.hook_process_groups",
    "torch.serialization": "checkpoints.hook_torch",
    "torch.utils.data.dataloader": "data_loaders.hook",
    "transformers.trainer": "trackers.hook_transformers",
    "wandb.sdk.wandb_init": "trackers.hook_wandb_init",
    "wandb.sdk.wandb_run": "trackers.hook_wandb_run",
}
# A warm server leaves these to each job.
JOB_HOOKS = {"submitit": "submitit_job.describe"}


last_steps: list[Callable[[], None]] = []
is_last_at_exit = atexit._ncallbacks() == 0


def at_exit() -> None:
    error = getattr(sys, "last_value", None)
    if error is not None:
        hooks.guarded(hooks.function_named("ending.note_failure"), error)
    for step in last_steps:
        hooks.guarded(step)


def on_breakpoint(*arguments: object, **options: object) -> None:
    hooks.function_named("debugger.stop_in")(sys._getframe(1))


def join_job() -> None:
    """Does what differs from job to job. A fork of a warm server calls this too."""
    job.load()
    if job.has("script"):
        # They are on the command line only for a Python that has no bridge.
        added = job.records_in(job.scratch + "/arguments")
        if added and sys.argv[-len(added) :] == added:
            del sys.argv[-len(added) :]
    hooks.guarded(frozen_code.frozen.load)
    for name, hook in JOB_HOOKS.items():
        if name in sys.modules:
            hooks.guarded(hooks.function_named(hook), sys.modules[name])
    HOOKS.update(JOB_HOOKS)
    job.note("s")


warm = os.environ.get("XRUN_WARM")
if warm == "try":  # this Python has the bridge, so it is safe to give it the job's command
    os.execve(sys.argv[1], sys.argv[1:], {**os.environ, "XRUN_WARM": "serve"})
if warm:
    job.load(is_server=True)
    frozen_code.frozen.load()
else:
    join_job()
if warm or job.settings.get("manifest"):
    hooks.guarded(frozen_code.install)
sys.meta_path.insert(0, hooks.AfterImport(HOOKS))
atexit.register(at_exit)
if "PYTHONBREAKPOINT" not in os.environ:
    sys.breakpointhook = on_breakpoint
