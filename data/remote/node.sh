#!/bin/sh
# Runs one step on a Slurm node. The input is the worker, which has $1 bytes, and then its parcel.
# The output is the reply. A dot on standard error every $2 seconds shows that the node lives.

# It takes its sleep with it, since Slurm is slow to end a step that leaves a process behind.
beat() {
    trap 'kill -9 $!; wait; exit' TERM
    while kill -0 $$; do
        sleep "$1" &
        wait $! || return
        echo . >&3
    done
}

echo "running on $SLURMD_NODENAME" >&2
dir=$(mktemp -d) || exit
beat "$2" 3>&2 >/dev/null 2>&1 &
trap '{ kill $!; wait; } 2>/dev/null; rm -rf "$dir"' EXIT
trap 'exit 143' HUP INT TERM
cd "$dir" && head -c "$1" >warpwheel-step && cat >parcel && chmod +x warpwheel-step &&
    ./warpwheel-step -c parcel -o reply && cat reply
