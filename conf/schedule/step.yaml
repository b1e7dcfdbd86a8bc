name: step
warmup_steps: 0
every_epochs: 10
gamma: 0.1
