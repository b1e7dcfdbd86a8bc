# Accepted so that a tree composes. xrun does not run this plugin.
defaults:
  - sampler: tpe
params: null
