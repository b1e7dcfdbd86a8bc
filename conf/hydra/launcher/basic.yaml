_target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
