"""Fits a small network to a curve with DistributedDataParallel. It knows nothing of xrun.

    torchrun --nproc-per-node 2 train.py --lr 0.05 --out results
    xrun run -m +lr=0.05,0.005 launcher.procs_per_node=2 -- \
        python train.py --lr '${lr}' --out '${xrun:output_dir}'
"""

import argparse
import os
from pathlib import Path

import torch
from torch import distributed, nn
from torch.utils.tensorboard import SummaryWriter


def train(options: argparse.Namespace, device: torch.device) -> None:
    rank = distributed.get_rank()
    torch.manual_seed(rank)

    network = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=options.lr)
    writer = SummaryWriter(options.out / "tensorboard") if rank == 0 else None

    for step in range(options.steps):
        x = 6 * torch.rand(64, 1, device=device) - 3
        loss = nn.functional.mse_loss(model(x), x.sin())
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        if writer:
            writer.add_scalar("train/loss", loss.item(), step)

    print(f"rank {rank}: the weights add up to {sum(p.sum().item() for p in model.parameters())}")
    if writer:
        writer.close()
        torch.save(network.state_dict(), options.out / "model.pt")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(options, device)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
