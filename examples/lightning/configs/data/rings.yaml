_target_: rings.Rings
classes: 3
samples: 384
batch_size: 32
