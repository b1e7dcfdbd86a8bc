name: quantile
quantile: 0.9
samples: 4000
