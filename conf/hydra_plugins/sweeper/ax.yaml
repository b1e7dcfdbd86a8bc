# xrun knows the plugin by this name, and does not run it.
_target_: hydra_plugins.hydra_ax_sweeper.ax_sweeper.AxSweeper
