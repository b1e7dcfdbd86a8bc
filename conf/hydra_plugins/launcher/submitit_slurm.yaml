# xrun knows the plugin by this name, and does not run it.
defaults: [submitit_local, _self_]
_target_: hydra_plugins.hydra_submitit_launcher.submitit_launcher.SlurmLauncher
