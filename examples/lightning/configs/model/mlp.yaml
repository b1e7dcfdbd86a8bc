_target_: classifier.Classifier
hidden: 64
classes: ${data.classes}
optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  lr: 0.01
