"""The same loop in Lightning, with its logger, progress bar and checkpoints off."""

import lightning
import torch

from bench.train_peers import workload


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model = workload.make_model()
        self.stopwatch = workload.Stopwatch()

    def training_step(self, batch: workload.Batch) -> torch.Tensor:
        self.stopwatch.step()
        return torch.nn.functional.cross_entropy(self.model(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return workload.make_optimizer(self)


if __name__ == "__main__":
    lightning.Trainer(
        accelerator="cpu",
        devices=workload.RANKS,
        strategy="ddp",
        max_steps=workload.STEPS,
        barebones=True,
    ).fit(Classifier(), workload.batches())
    torch.distributed.destroy_process_group()
