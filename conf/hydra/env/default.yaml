# @package hydra
