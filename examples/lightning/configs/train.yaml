defaults:
  - _self_
  - data: rings
  - model: mlp
  - callbacks: default
  - logger: [csv, tensorboard]
  - trainer: cpu
  - paths: default

seed: 1
ckpt_path: null
