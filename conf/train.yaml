# What `xrun train` runs. docs/trainer.md explains every key.
defaults:
  - task: supervised
  - model: mlp
  - data: digits
  - optimizer: sgd
  - schedule: constant
  - _self_

lr: 0.1
seed: 0
batch_size: 64 # over all ranks together

trainer:
  gpus: 1 # ranks on each node
  nodes: 1
  accelerator: auto # auto, cpu or cuda
  backend: auto # auto, shm, gloo or nccl
  epochs: 20
  max_steps: null
  accumulate: 1 # batches for each optimizer step
  clip_norm: null
  precision: fp32 # or bf16
  deterministic: false # on GPUs: the same bits each time, at some cost in speed
  monitor: val/loss # picks the best checkpoints, and stops early
  mode: auto # auto, min or max
  patience: null # epochs without gain before stopping
  keep_best: 1
  checkpoint_every: null # steps; each epoch ends with one anyway
  log_every: 50 # steps
  tensorboard: true
  loader_threads: auto
  bucket_mb: 8
  timeout: 1800 # seconds to wait for another rank

xrun:
  launcher:
    nodes: ${trainer.nodes}
    procs_per_node: ${trainer.gpus}
