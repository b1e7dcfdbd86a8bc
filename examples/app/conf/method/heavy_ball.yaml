momentum: 0.9
