name: cnn
channels: [32, 64] # each stage halves the image
hidden: 128
dropout: 0.25
weights: null # a checkpoint or state dict to start from
strict: true # false loads only the tensors that fit
