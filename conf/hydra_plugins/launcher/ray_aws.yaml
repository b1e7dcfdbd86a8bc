# xrun knows the plugin by this name, and does not run it.
_target_: hydra_plugins.hydra_ray_launcher.ray_aws_launcher.RayAWSLauncher
