# xrun knows the plugin by this name, and does not run it.
_target_: hydra_plugins.hydra_nevergrad_sweeper.nevergrad_sweeper.NevergradSweeper
