# The real programs that xrun is tested with and measured against, and the script linters.
name: xrun-test
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch=2.10.0=cpu_mkl*
  - torchvision=0.26
  - lightning=2.6.6
  - hydra-core=1.3.7
  - omegaconf=2.3.1
  - tensorboard=2.20
  - wandb=0.25
  - mlflow-skinny=3
  - transformers
  - accelerate
  - submitit=1.5
  - optuna=4
  - scipy=1
  - etcd=3.4
  - openmpi=5.0
  - psutil=7.2
  - pytest=9.1
  - pytest-xdist=3.8
  - pytest-timeout=2.4
  - ruff=0.16
  - mypy=2.3
  - shellcheck=0.11
