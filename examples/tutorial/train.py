"""The Hydra script of docs/tutorial.md. It knows nothing of xrun."""

import json
import math
import random
from pathlib import Path

import circle
import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig


@hydra.main(version_base="1.3", config_path="conf", config_name="config")
def main(cfg: DictConfig) -> None:
    draw = random.Random(cfg.seed)
    model = [
        [draw.gauss(0, 2), draw.gauss(0, 2), draw.uniform(0, math.tau), 0]
        for _ in range(cfg.model.hidden)
    ]
    training, validation, lr = circle.points(0, 100), circle.points(1, 200), cfg.lr
    output = Path(HydraConfig.get().runtime.output_dir)
    with (output / "metrics.csv").open("w") as metrics:
        print("step,val/acc", file=metrics)
        for epoch in range(cfg.epochs):
            for x, y, inside in draw.sample(training, 20):
                miss = inside - circle.chance(model, x, y)
                for unit, value in zip(model, circle.features(model, x, y), strict=True):
                    unit[3] += lr * miss * value
            print(f"{epoch},{circle.accuracy(model, validation)}", file=metrics, flush=True)
    (output / "last.ckpt").write_text(json.dumps(model))


if __name__ == "__main__":
    main()
