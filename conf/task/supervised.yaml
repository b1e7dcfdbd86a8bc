name: supervised
label_smoothing: 0.0
