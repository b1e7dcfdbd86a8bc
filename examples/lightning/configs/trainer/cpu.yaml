_target_: lightning.pytorch.Trainer
default_root_dir: ${paths.output_dir}
accelerator: cpu
devices: 1
num_nodes: 1
max_epochs: 10
log_every_n_steps: 1
enable_progress_bar: false
