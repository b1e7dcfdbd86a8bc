# The bridge must work in this Python.
name: xrun-python-oldest
channels: [conda-forge]
dependencies:
  - python=3.9
