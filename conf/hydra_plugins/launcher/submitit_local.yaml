# xrun knows the plugin by this name, and does not run it.
_target_: hydra_plugins.hydra_submitit_launcher.submitit_launcher.LocalLauncher
nodes: 1
tasks_per_node: 1
gpus_per_node: null
cpus_per_task: null
mem_gb: null
timeout_min: 60
