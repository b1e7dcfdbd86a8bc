"""ResNet-50 under DistributedDataParallel, on a batch that stays on the GPU.

usage: ddp.py SIDE BATCH_OF_A_RANK STEPS STEPS_PER_MEASUREMENT
"""

import json
import os
import sys
import time

import torch

from bench.train_peers.models import resnet


def train(side: int, share: int, steps: int, window: int) -> None:
    model = torch.nn.parallel.DistributedDataParallel(
        resnet("resnet50", (1, side, side), 10).cuda()
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    inputs, labels = torch.randn(share, 1, side, side).cuda(), torch.arange(share).cuda() % 10
    since = time.perf_counter()
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
        optimizer.step()
        if step % window == 0:
            torch.cuda.synchronize()
            before, since = since, time.perf_counter()
            speed = window * share * torch.distributed.get_world_size() / (since - before)
            with open(os.environ["XRUN_METRICS"], "a") as file:
                print(json.dumps({"step": step, "train/samples_per_second": speed}), file=file)


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    torch.cuda.set_device(int(os.environ["XRUN_DEVICE"]))
    torch.distributed.init_process_group("nccl")
    train(*map(int, sys.argv[1:]))
    torch.distributed.destroy_process_group()
