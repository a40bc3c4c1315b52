#!/bin/sh
# Runs a command to its end, even if its caller is killed. Its output is passed on while anybody
# reads it, and is dropped after that.
trap '' TERM HUP
exec 3>&1
status=$({ { "$@" 2>&1 3>&- 4>&-; echo $? >&4; } | { cat >&3 2>/dev/null; cat >/dev/null; }; } 4>&1)
exit "$status"
