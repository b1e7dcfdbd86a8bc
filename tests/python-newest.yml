# The bridge must work in this Python.
name: xrun-python-newest
channels: [conda-forge]
dependencies:
  - python=3.15
