name: sgd
lr: ${lr}
momentum: 0.9
nesterov: false
weight_decay: 0.0
