name: constant
warmup_steps: 0
