# xrun knows the plugin by this name, and does not run it.
_target_: hydra_plugins.hydra_joblib_launcher.joblib_launcher.JoblibLauncher
