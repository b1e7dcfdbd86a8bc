"""A perceptron with one hidden layer."""

from collections.abc import Callable

import lightning
import torch
from torch import nn

Batch = tuple[torch.Tensor, torch.Tensor]


class Classifier(lightning.LightningModule):
    def __init__(
        self, hidden: int, classes: int, optimizer: Callable[..., torch.optim.Optimizer]
    ) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(2, hidden), nn.ReLU(), nn.Linear(hidden, classes))
        self.make_optimizer = optimizer

    def measure(self, split: str, batch: Batch) -> torch.Tensor:
        points, labels = batch
        scores = self.network(points)
        loss = nn.functional.cross_entropy(scores, labels)
        accuracy = (scores.argmax(dim=1) == labels).float().mean()
        metrics = {f"{split}/loss": loss, f"{split}/acc": accuracy}
        self.log_dict(metrics, on_step=False, on_epoch=True, sync_dist=True)
        return loss

    def training_step(self, batch: Batch) -> torch.Tensor:
        return self.measure("train", batch)

    def validation_step(self, batch: Batch) -> None:
        self.measure("val", batch)

    def test_step(self, batch: Batch) -> None:
        self.measure("test", batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(self.parameters())
