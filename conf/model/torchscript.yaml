name: torchscript
path: ??? # from torch.jit.script(model).save(PATH)
weights: null # a checkpoint or state dict to start from
strict: true # false loads only the tensors that fit
