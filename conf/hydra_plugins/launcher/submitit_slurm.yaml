defaults: [submitit_local]
