"""Trains a classifier with Hydra and Lightning. It knows nothing of xrun.

In the project's folder:

    python src/train.py model.optimizer.lr=0.01
    xrun run -m trainer.devices=2 model.optimizer.lr=0.01,0.001 -- python src/train.py
"""

import hydra
import lightning
from hydra.utils import instantiate
from omegaconf import DictConfig


@hydra.main(version_base="1.3", config_path="../configs", config_name="train.yaml")
def main(cfg: DictConfig) -> None:
    lightning.seed_everything(cfg.seed)
    data = instantiate(cfg.data)
    model = instantiate(cfg.model)
    trainer = instantiate(
        cfg.trainer,
        callbacks=[instantiate(callback) for callback in cfg.callbacks.values()],
        logger=[instantiate(logger) for logger in cfg.logger.values()],
    )
    trainer.fit(model, datamodule=data, ckpt_path=cfg.ckpt_path)
    trainer.test(model, datamodule=data)


if __name__ == "__main__":
    main()
