"""Training on a folder of JPEGs of ImageNet's size, beside torchvision's DataLoader.

Both have two loaders on the same cores, and a model so small that the data sets the pace.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from bench.measure import Report
from bench.train_peers.jobs import run_jobs

IMAGES, BATCH, EPOCHS = 1280, 64, 3


def write_photos(folder: Path) -> float:
    """Writes noise at several scales, which compresses as photos do. Returns a file's KiB."""
    random = np.random.default_rng(0)
    for number in range(64):
        layers = [
            random.integers(256, size=(375 // s, 500 // s, 3), dtype=np.uint8) for s in (64, 8, 2)
        ]
        coarse, middle, fine = (Image.fromarray(layer).resize((500, 375)) for layer in layers)
        photo = Image.blend(Image.blend(coarse, middle, 0.3), fine, 0.2)
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        first = folder / str(number % 2) / f"{number}.jpg"
        photo.save(first, quality=95)
        for copy in range(1, IMAGES // 64):
            first.with_stem(f"{number}-{copy}").hardlink_to(first)
    return first.stat().st_size / 1024


def run(report: Report, scratch: Path) -> None:
    report.figure("a file of 500 x 375 pixels", write_photos(scratch / "photos"), "KiB")
    data = ["data=image_folder", "data.root=photos", "data.val_fraction=0", "data.test_fraction=0"]
    loop = [f"batch_size={BATCH}", f"trainer.epochs={EPOCHS}", "model.hidden=[]", "lr=1e-6"]
    peer = [
        sys.executable,
        "-m",
        "bench.train_peers.image_folder",
        "photos",
        str(BATCH),
        str(EPOCHS),
    ]
    commands = [["train", "trainer.accelerator=cpu", *data, *loop], ["run", "--", *peer]]
    rounds = [[run_jobs(command, scratch).speed for command in commands] for _ in range(3)]
    own, theirs = map(statistics.median, zip(*rounds, strict=True))
    report.figure("xrun", own, "images/s")
    report.figure("torchvision's ImageFolder and DataLoader", theirs, "images/s")
    report.at_least("speed against the DataLoader", own / theirs, "x", 2)
