# @package hydra
run: {dir: "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}"}
sweep: {dir: "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}", subdir: "${hydra.job.num}"}
