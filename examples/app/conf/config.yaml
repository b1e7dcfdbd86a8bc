defaults:
  - method: plain
  - _self_

lr: 0.001
steps: 2000
start: [-1.2, 1.0]
