# Accepted so that a tree composes. xrun does not run this plugin.
# These keys are here because configs interpolate them.
nodes: 1
tasks_per_node: 1
gpus_per_node: null
cpus_per_task: null
mem_gb: null
timeout_min: 60
