"""Marks a job's best checkpoint for its children, and keeps a child off its parent's files."""

from __future__ import annotations

import os
from typing import Any

from _xrun import job
from _xrun.hooks import Call, Refusal, around


def is_given(path: object) -> bool:
    """Whether this is the file or the folder that ${from:checkpoint} stands for."""
    given = os.environ.get("XRUN_PARENT_CHECKPOINT")
    if not given or not isinstance(path, (str, os.PathLike)):
        return False
    return os.path.realpath(path) == os.path.realpath(given)


def refuse_saving_over(call: Call) -> None:
    if is_given(call["f"]):
        raise Refusal(
            f"{call['f']} is the checkpoint of this job's parent, and is not to be written over."
            " Save under $XRUN_OUTPUT_DIR."
        )


def forget_lightning_files(call: Call) -> None:
    """In the parent's folder, a ModelCheckpoint would replace its files with better ones."""
    state, folder = call["state_dict"], call["self"].dirpath
    if "XRUN_PARENT_DIR" not in os.environ or state.get("dirpath", folder) != folder:
        return
    own = set(job.records_in(job.directory + "/.checkpoints"))
    files = [
        os.path.realpath(state.get(key) or "") for key in ("best_model_path", "last_model_path")
    ]
    if any(file in own or file.startswith(os.path.realpath(job.directory) + "/") for file in files):
        return  # an earlier attempt of this job has saved it
    names = dict.fromkeys(["best_model_path", "kth_best_model_path", "last_model_path"], "")
    call["state_dict"] = {**state, **names, "best_k_models": {}, "best_model_score": None}


def note_best(call: Call) -> None:
    callback, trainer = call["self"], call["trainer"]
    monitoring = [each for each in trainer.checkpoint_callbacks if getattr(each, "monitor", None)]
    if not call.error and trainer.is_global_zero and monitoring[:1] == [callback]:
        own_folder = os.path.realpath(job.directory) + "/"
        path = os.path.realpath(callback.best_model_path).removeprefix(own_folder)
        job.append(job.directory + "/.saves", f"best {path}\0")


def hook_lightning(module: Any) -> None:
    around(module.ModelCheckpoint, "_update_best_and_save", after=note_best)
    around(module.ModelCheckpoint, "load_state_dict", forget_lightning_files)


def leave_hugging_face_folder(call: Call) -> None:
    """In the parent's folder, a Trainer would write over its later checkpoints, and delete some."""
    start, arguments = call["resume_from_checkpoint"], call["self"].args
    if is_given(start) and os.path.realpath(f"{start}/..") == os.path.realpath(
        arguments.output_dir
    ):
        job.say(f"{arguments.output_dir} is the parent's, so the Trainer saves in {job.directory}")
        arguments.output_dir = job.directory
