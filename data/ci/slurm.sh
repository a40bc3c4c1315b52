#!/usr/bin/env bash
# Written by `warpwheel plan --format slurm`. Run that again when the matrix changes.
#
# Usage: bash THIS_FILE [--wait] [SBATCH_OPTION...]
#
# Submits one array task for each group of cells, and a job that then merges, checks and tests the
# wheels. Prints the two job ids. Every node must see the program and the folders below.
set -euo pipefail

program=${WARPWHEEL:-@program@}
project=@project@
out_dir=@out-dir@
work_dir=@work-dir@
export WARPWHEEL_CACHE_DIR=${WARPWHEEL_CACHE_DIR:-@cache-dir@}
export WARPWHEEL_HOME=${WARPWHEEL_HOME:-@home-dir@}

name=@name@
flags=(@flags@)
groups=(
@groups@
)
requests=(@requests@)
merge_requests=(@merge-requests@)

# Not every cluster enforces its requests, so warpwheel is told what it was given.
build() {
    local limits=(--jobs "${SLURM_CPUS_PER_TASK:-1}")
    if ((${SLURM_MEM_PER_NODE:-0})); then
        limits+=(--memory "$((SLURM_MEM_PER_NODE * 9 / 10))M")
    fi
    echo "Running on $SLURMD_NODENAME with ${limits[*]}"
    cd "$project"
    "$program" build . "${flags[@]}" "${limits[@]}" "$@"
}

build_group() {
    local group=${groups[SLURM_ARRAY_TASK_ID]}
    build --group "$group" --build-dir "$work_dir/build/$group" --cells-to "$run_dir/cells"
}

# It runs after failed groups too, to finish what it can and to name the cells that are missing.
merge() {
    build --build-dir "$work_dir/merge" --cells-from "$run_dir/cells" --out-dir "$out_dir"
    rm -rf "$run_dir/cells"
}

# Prints a batch script that calls one of the functions above.
job() {
    echo '#!/usr/bin/env bash'
    echo 'set -euo pipefail'
    declare -p program project out_dir work_dir run_dir flags groups WARPWHEEL_CACHE_DIR WARPWHEEL_HOME
    declare -f build "$1"
    echo "$1"
}

for option in "$@"; do
    case $option in
    --wait | -W) merge_requests+=(--wait) ;;
    *) requests+=("$option") ;;
    esac
done

# Each run has its own folder, so that it never merges an earlier run's cells.
mkdir -p "$work_dir"
echo '*' >"$work_dir/.gitignore"
run_dir=$(mktemp -d "$work_dir/run-$(date +%Y%m%d-%H%M%S)-XXXX")
mkdir "$run_dir/cells"
cd "$run_dir"
job build_group >build.sh
job merge >merge.sh
echo "The logs will be in $run_dir" >&2

array=$(sbatch --parsable --job-name="$name-build" --array="0-$((${#groups[@]} - 1))" \
    --output=build-%a.log "${requests[@]}" build.sh)
array=${array%%;*}
echo "$array"
if ! sbatch --parsable --job-name="$name-merge" --dependency="afterany:$array" \
    --output=merge.log "${requests[@]}" ${merge_requests[@]+"${merge_requests[@]}"} merge.sh; then
    if [[ -e merge.log ]]; then
        cat merge.log >&2
    else
        scancel "$array"
    fi
    exit 1
fi
