# xrun knows the plugin by this name, and does not run it.
_target_: optuna.samplers.CmaEsSampler
