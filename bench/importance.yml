# The peer of bench/importance.py, which makes this environment on first use.
name: xrun-importance
channels: [conda-forge]
dependencies:
  - python=3.12
  - optuna=4.8
  - scikit-learn
