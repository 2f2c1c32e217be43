#!/bin/bash
# Runs $CLIENT with the reference server, $EVERYTHING, listening on $PORT in the same network namespace.
set -euo pipefail

node "$EVERYTHING" streamableHttp >"$HOME/everything.log" 2>&1 &
server_pid=$!
trap 'kill "$server_pid"' EXIT
until grep -q 'listening on port' "$HOME/everything.log"; do
    kill -0 "$server_pid"
    sleep 0.1
done
"$CLIENT" "$@"
