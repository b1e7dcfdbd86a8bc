#!/usr/bin/env bash
# usage: web.sh COMMAND [ARG...]
# Runs a command in the folder of the web page, with Node and the page's lint and test tools.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"
PATH=$(environment_prefix "$root/web/page/environment.yml")/bin:$PATH
cd "$root/web/page"
(
  flock 9
  if ! cmp -s package.json node_modules/.installed; then
    quietly npm install --include=dev
    cp package.json node_modules/.installed
  fi
) 9<.npmrc
exec "$@"
