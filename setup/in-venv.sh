#!/usr/bin/env bash
# Runs a command in the environment $VENV, with the nvcc that install.sh put there, if it did.
set -euo pipefail
VIRTUAL_ENV=$(cd "${VENV:-.venv}" && pwd)
export VIRTUAL_ENV PATH=$VIRTUAL_ENV/bin:$PATH

for toolkit in "$VIRTUAL_ENV"/lib/python*/site-packages/nvidia/cu13; do
    if [[ -x $toolkit/bin/nvcc ]]; then
        export CUDA_HOME=$toolkit PATH=$PATH:$toolkit/bin
    fi
done
exec "$@"
