name: resnet18
weights: null # a checkpoint or state dict to start from
strict: true # false loads only the tensors that fit
