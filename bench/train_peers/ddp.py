"""A plain PyTorch DistributedDataParallel loop over Gloo."""

import itertools

import torch

from bench.train_peers import workload


def main() -> None:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(workload.make_model())
    optimizer = workload.make_optimizer(model)
    stopwatch = workload.Stopwatch()
    for inputs, labels in itertools.islice(workload.batches(), workload.STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
        optimizer.step()
        stopwatch.step()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
