"""The test accuracy that the built-in cnn reaches on Fashion-MNIST."""

import time
from pathlib import Path

from bench.measure import Report
from bench.train_peers.jobs import run_jobs

COMMAND = (
    "train data=fashion_mnist model=cnn optimizer=adamw lr=0.002 schedule=cosine batch_size=128 "
    "trainer.epochs=4 trainer.gpus=2 trainer.accelerator=cpu"
)


def run(report: Report, scratch: Path) -> None:
    start = time.perf_counter()
    outcome = run_jobs(COMMAND.split(), scratch)
    report.figure("cnn on Fashion-MNIST: 4 epochs on 2 ranks", time.perf_counter() - start, "s")
    report.at_least("its test accuracy", outcome.values("test/accuracy")[-1], "", 0.91)
