#!/usr/bin/env bash
# Installs each wheel by itself, runs its checks on the GPU, and prints PASS or FAIL.
# A merged wheel is checked once for each CUDA major, with its requirements from its own folder.
# Needs a `python3` with pip, pytest and torch. Usage: run.sh WHEEL...
set -uo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The examples' tests skip without a GPU, which must not count as passing here.
python3 -c 'import torch; print(torch.cuda.get_device_name())' || exit 1

# The numbers of a wheel's cuN/ folders.
majors_of() {
    python3 -m zipfile --list "$1" | sed -nE 's|^[^ ]*/cu([0-9]+)/.*|\1|p' | sort -un
}

# check WHEEL [MAJOR]
check() (
    wheel=$1 major=${2-} site=$scratch/site
    package=$(basename "$wheel")
    checks=$(find "$root/bench/gpu" "$root/examples" -name "test_${package%%-*}.py" -print -quit)
    [[ $checks ]] || exit 1
    install() {
        rm -rf "$site"
        python3 -m pip install --quiet --no-index --target "$site" "$@"
    }
    install --no-deps "$wheel" || exit 1
    if [[ $major ]] && grep -q "^Provides-Extra: cu$major" "$site"/*.dist-info/METADATA; then
        # What the extra brings has to lead the wheel to the right variant.
        install --find-links "$(dirname "$wheel")" "${wheel}[cu$major]" || exit 1
        unset WARPWHEEL_SELECT_CUDA
    elif [[ $major ]]; then
        export WARPWHEEL_SELECT_CUDA=$major
    fi
    EXPECTED_CUDA_MAJOR=$major PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} \
        python3 -m pytest -q -rs --tb=short -p no:cacheprovider "$checks"
)

status=0
for wheel in "$@"; do
    mapfile -t majors < <(majors_of "$wheel")
    for major in "${majors[@]:-}"; do
        verdict=PASS
        check "$wheel" "$major" || verdict=FAIL status=1
        echo "$verdict $wheel${major:+ (CUDA $major)}"
    done
done
exit $status
