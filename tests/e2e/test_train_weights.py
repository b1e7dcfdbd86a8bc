"""The files that `model.weights` takes, as the real libraries write them."""

import pickle

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from training import train

TEST_ONLY = ("model.hidden=[]", "trainer.epochs=0")


def test_every_format_gives_the_same_model(xrun):
    layer = torch.nn.Linear(64, 10)
    weights = {f"layers.0.{name}": each.half().float() for name, each in layer.state_dict().items()}
    wrapped = {f"module._orig_mod.{name}": tensor for name, tensor in weights.items()}
    extras = {"optimizer": {"state": {0: torch.ones(3).long()}}, "seen": {1}, "bytes": b"x" * 300}
    torch.save(weights, xrun.folder / "plain")
    torch.save({"model_state_dict": wrapped} | extras, xrun.folder / "four", pickle_protocol=4)
    legacy = {"_use_new_zipfile_serialization": False}
    torch.save(extras | {"model": weights}, xrun.folder / "legacy", **legacy)
    halves = {name: tensor.half() for name, tensor in weights.items()}
    save_file(halves, xrun.folder / "safe", metadata={"format": "pt"})

    names = "plain,four,legacy,safe"
    xrun("train", "-m", "trainer.accelerator=cpu", f"model.weights={names}", *TEST_ONLY)
    hashes = {xrun.show(f"last/{index}")["ranks"][0]["param_hash"] for index in range(4)}
    assert len(hashes) == 1 and hashes != train(xrun, *TEST_ONLY).hashes


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
            "git lfs pull",
        ),
        (lambda path: path.write_bytes(pickle.dumps({})), "a plain pickle"),
        (lambda path: np.savez(path.open("wb"), a=[1]), "NumPy arrays"),
        (lambda path: torch.jit.script(torch.nn.ReLU()).save(path), "model=torchscript"),
        (lambda path: torch.save(torch.nn.Linear(1, 1), path), "save model.state_dict()"),
        (lambda path: torch.save({"net": {"w": torch.ones(1)}}, path), "its tensors under net"),
        (
            lambda path: path.write_bytes(b"\x40" + bytes(7) + b"{"),
            "safetensors, but cannot be read",
        ),
    ],
)
def test_any_other_file_is_named(xrun, write, kind):
    write(xrun.folder / "other")
    log = train(xrun, "model.weights=other", *TEST_ONLY, succeeds=False).log
    assert kind in log and "damaged" not in log
