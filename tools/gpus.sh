# shellcheck shell=bash

# Prints why this machine cannot run the build of environment-cuda.yml, or nothing if it can.
obstacle_to_cuda() {
  local cards driver capability name
  if ! type -P nvidia-smi >/dev/null; then
    echo "this machine has no nvidia-smi"
  elif ! cards=$(nvidia-smi --query-gpu=driver_version,compute_cap,name --format=csv,noheader 2>&1); then
    echo "nvidia-smi fails: ${cards%%$'\n'*}"
  elif [[ ! $cards ]]; then
    echo "nvidia-smi lists no GPU"
  else
    while IFS=', ' read -r driver capability name; do
      if ((${driver%%.*} < 580)); then
        echo "CUDA 13 needs driver 580 or later, and this is $driver"
        return
      elif [[ ! $capability =~ ^[0-9]+\.[0-9]$ ]] || ((${capability/./} < 75)); then
        echo "CUDA 13 needs compute capability 7.5 or more, and the $name has $capability"
        return
      fi
    done <<<"$cards"
  fi
}
