#!/usr/bin/env bash
# Installs each wheel by itself, runs its checks on the GPU, and prints PASS or FAIL.
# Needs a `python3` with pip, pytest and torch. Usage: run.sh WHEEL...
set -uo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The examples' tests skip without a GPU, which must not count as passing here.
python3 -c 'import torch; print(torch.cuda.get_device_name())' || exit 1

status=0
for wheel in "$@"; do
    package=$(basename "${wheel}")
    package=${package%%-*}
    checks=$(find "$root/bench/gpu" "$root/examples" -name "test_$package.py" -print -quit)
    rm -rf "$scratch/site"
    if [[ $checks ]] &&
        python3 -m pip install --quiet --no-deps --no-index --target "$scratch/site" "$wheel" &&
        PYTHONPATH=$scratch/site${PYTHONPATH:+:$PYTHONPATH} \
            python3 -m pytest -q -rs --tb=short -p no:cacheprovider "$checks"; then
        echo "PASS $wheel"
    else
        echo "FAIL $wheel"
        status=1
    fi
done
exit $status
