"""Launches a DistributedDataParallel fit for two learning rates, and compares their curves.

    python study.py

It needs the wheel, PyTorch and pandas. With cloudpickle the same lines work in a notebook.
"""

import xrun


def fit(steps: int) -> list[float]:
    import torch

    torch.distributed.init_process_group("gloo")
    torch.manual_seed(torch.distributed.get_rank())  # each rank draws other data
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=xrun.config()["lr"])
    for step in range(steps):
        x = torch.randn(64, 2)
        loss = torch.nn.functional.mse_loss(model(x), x @ torch.tensor([[2.0], [-3.0]]))
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        xrun.log(step=step, loss=loss)
    torch.distributed.destroy_process_group()
    weights: list[float] = model.module.weight[0].tolist()
    return weights


for lr in (0.01, 0.1):
    weights = xrun.launch(fit, 30, ranks=2, gpus_per_proc=0, config={"lr": lr})
    print(f"lr={lr}: the ranks end with {weights}")

runs = xrun.runs(where="status=succeeded", sort="loss")
curves = xrun.metrics(runs, keys="loss").merge(runs[["run", "lr"]])
print(curves.pivot_table(index="step", columns="lr", values="value").tail(3))
print("the best rate is", runs["lr"][0])
