"""A linear model on torchvision's usual pipeline for ImageNet. usage: FOLDER BATCH EPOCHS"""

import json
import os
import sys
import time

import torch
from torchvision import datasets, transforms


def train(folder: str, batch: int, epochs: int) -> None:
    steps = [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
    ]
    steps.append(transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    loader = torch.utils.data.DataLoader(
        images, batch, shuffle=True, num_workers=2, persistent_workers=True
    )
    model = torch.nn.Linear(3 * 224 * 224, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6, momentum=0.9)
    for epoch in range(epochs):
        start = time.perf_counter()
        for inputs, labels in loader:
            optimizer.zero_grad()
            torch.autograd.backward(
                torch.nn.functional.cross_entropy(model(inputs.flatten(1)), labels)
            )
            optimizer.step()
        speed = len(images) / (time.perf_counter() - start)
        with open(os.environ["XRUN_METRICS"], "a") as file:
            print(json.dumps({"step": epoch, "train/samples_per_second": speed}), file=file)


if __name__ == "__main__":
    train(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
