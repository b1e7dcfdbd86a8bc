"""A plain PyTorch DistributedDataParallel loop over Gloo."""

import itertools

import torch
import torch.distributed.nn  # imported later, it would keep the group and its threads alive

from bench.train_peers import workload


def train() -> None:
    model = torch.nn.parallel.DistributedDataParallel(workload.make_model())
    optimizer = workload.make_optimizer(model)
    stopwatch = workload.Stopwatch()
    for inputs, labels in itertools.islice(workload.batches(), workload.STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
        optimizer.step()
        stopwatch.step()


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    train()
    torch.distributed.destroy_process_group()
