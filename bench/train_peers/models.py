"""The trainer's built-in models in Python, with the same parameter names."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import nn


class Mlp(nn.Module):
    def __init__(self, shape: Sequence[int], outputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        widths = [math.prod(shape), *hidden, outputs]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(widths))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.flatten(1)
        for index, layer in enumerate(self.layers):
            x = layer(x if index == 0 else x.relu())
        return x


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.bn = nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.max_pool2d(self.bn(self.conv(x)), 2).relu()


class Cnn(nn.Module):
    def __init__(self, shape: Sequence[int], outputs: int, dropout: float) -> None:
        super().__init__()
        self.stages = nn.Sequential(Stage(shape[0], 32), Stage(32, 64))
        self.fc1 = nn.Linear(64 * (shape[1] // 4) * (shape[2] // 4), 128)
        self.dropout = nn.Dropout(dropout)
        self.fc2 = nn.Linear(128, outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.fc1(self.stages(x).flatten(1)).relu()
        x = self.fc2(self.dropout(x))
        return x


def resnet(name: str, shape: Sequence[int], outputs: int) -> nn.Module:
    import torchvision  # only here, so that the other models' peers do not pay its memory

    model: nn.Module = torchvision.models.get_model(name, num_classes=outputs)
    if shape[0] != 3:
        model.conv1 = nn.Conv2d(shape[0], 64, 7, stride=2, padding=3, bias=False)
    return model
