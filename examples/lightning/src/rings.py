"""Points on concentric rings, labelled by their ring."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

Loader = DataLoader[tuple[torch.Tensor, ...]]


class Rings(lightning.LightningDataModule):
    def __init__(self, classes: int, samples: int, batch_size: int) -> None:
        super().__init__()
        self.classes = classes
        self.samples = samples
        self.batch_size = batch_size

    def loader(self, seed: int, shuffle: bool = False) -> Loader:
        generator = torch.Generator().manual_seed(seed)
        labels = torch.randint(self.classes, (self.samples, 1), generator=generator)
        directions = torch.randn(self.samples, 2, generator=generator)
        points = (labels + 1) * directions / directions.norm(dim=1, keepdim=True)
        points += 0.15 * torch.randn(self.samples, 2, generator=generator)
        dataset = TensorDataset(points, labels[:, 0])
        return DataLoader(dataset, batch_size=self.batch_size, shuffle=shuffle)

    def train_dataloader(self) -> Loader:
        return self.loader(seed=0, shuffle=True)

    def val_dataloader(self) -> Loader:
        return self.loader(seed=1)

    def test_dataloader(self) -> Loader:
        return self.loader(seed=2)
