# xrun knows the plugin by this name, and does not run it.
_target_: hydra_plugins.hydra_rq_launcher.rq_launcher.RQLauncher
