defaults:
  - model: small
  - _self_

lr: 0.001
epochs: 12
seed: 0
