# xrun knows the plugin by this name, and does not run it.
defaults:
  - sampler: tpe
params: null
_target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
