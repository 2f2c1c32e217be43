#!/usr/bin/env bash
# Starts the team server in the agent's network namespace, registers it with $AGENT by the command in docs/team.md,
# and runs $AGENT.
set -euo pipefail

url=http://127.0.0.1:7420/mcp
exec {server_stdout}< <(exec "$PATHRULE" serve 2>"$HOME/serve.log")
server_pid=$!
trap 'kill "$server_pid"' EXIT
read -r -u "$server_stdout"

case $AGENT in
*/claude) "$AGENT" mcp add --transport http pathrule "$url" --header "Authorization: Bearer $PATHRULE_TOKEN" ;;
*/codex) "$AGENT" mcp add pathrule --url "$url" --bearer-token-env-var PATHRULE_TOKEN ;;
esac
"$AGENT" "$@"
