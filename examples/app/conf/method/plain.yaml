momentum: 0
