# The peer of bench/results.py, which makes this environment on first use.
name: xrun-mlflow
channels: [conda-forge]
dependencies:
  - python=3.12
  - mlflow=3
