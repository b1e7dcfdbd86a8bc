"""What both peers share: Fashion-MNIST, the model, the optimizer and the stopwatch.

Batches are cut from one tensor in memory, which is several times faster than a DataLoader.
A peer's arguments are MODEL STEPS STEPS_PER_MEASUREMENT.
"""

import gzip
import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from bench.train_peers import models

Batch = tuple[torch.Tensor, torch.Tensor]

FOLDER = Path("/usr/share/datasets/fashion-mnist")
SHAPE = (1, 28, 28)
SAMPLES = 60_000
BATCH_SIZE = 128
RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
MODEL, STEPS, WINDOW = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def make_model() -> torch.nn.Module:
    if MODEL == "mlp":
        return models.Mlp(SHAPE, 10, [256])
    return models.Cnn(SHAPE, 10, 0.25) if MODEL == "cnn" else models.resnet(MODEL, SHAPE, 10)


def make_optimizer(model: torch.nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def read_idx(name: str, header: int) -> torch.Tensor:
    data = bytearray(gzip.decompress((FOLDER / f"{name}-ubyte.gz").read_bytes()))
    return torch.frombuffer(data, dtype=torch.uint8, offset=header)


def batches() -> Iterator[Batch]:
    images = read_idx("train-images-idx3", 16).view(-1, *SHAPE)
    labels = read_idx("train-labels-idx1", 8).long()
    for epoch in itertools.count():
        order = torch.randperm(SAMPLES, generator=torch.Generator().manual_seed(epoch))
        for batch in torch.split(order, BATCH_SIZE):
            share = batch.tensor_split(RANKS)[RANK]
            inputs = images.index_select(0, share).float()
            yield inputs.mul_(1 / (255 * 0.353)).sub_(0.286 / 0.353), labels[share]


class Stopwatch:
    """Logs the speed under the trainer's name for it."""

    def __init__(self) -> None:
        self.steps = 0
        self.since = time.perf_counter()

    def step(self) -> None:
        self.steps += 1
        if self.steps % WINDOW == 0:
            before, self.since = self.since, time.perf_counter()
            speed = WINDOW * BATCH_SIZE / (self.since - before)
            with open(os.environ["XRUN_METRICS"], "a") as file:
                print(
                    json.dumps({"step": self.steps, "train/samples_per_second": speed}), file=file
                )
