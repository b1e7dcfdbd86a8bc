# The `hydra` node, with the keys of Hydra 1.3, so that trees written for it compose unchanged.
defaults:
  - _self_
  - output: default
  - launcher: basic
  - sweeper: basic
  - help: default
  - hydra_help: default
  - hydra_logging: default
  - job_logging: default
  - callbacks: null
  - env: default

mode: null
searchpath: []
run:
  dir: ???
sweep:
  dir: ???
  subdir: ???
hydra_logging: ???
job_logging: ???
sweeper: ???
launcher: ???
callbacks: {}
help: {app_name: "${hydra.job.name}", header: "", footer: "", template: ""}
hydra_help: {hydra_help: "", template: ""}
output_subdir: .hydra
overrides: {hydra: [], task: []}
job:
  name: ???
  chdir: null
  override_dirname: ???
  id: ???
  num: ???
  config_name: ???
  env_set: {}
  env_copy: []
  config:
    override_dirname: {kv_sep: "=", item_sep: ",", exclude_keys: []}
runtime:
  version: "1.3"
  version_base: "1.3"
  cwd: ???
  config_sources: []
  output_dir: ???
  choices: {}
verbose: false
