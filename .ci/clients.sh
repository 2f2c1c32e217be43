# shellcheck shell=bash
# Sourced by the checks that run real agent clients. Installs them once, and exports their directory as CLIENTS_BIN.

install_clients() {
    local prefix=${CI_TOOLS:?}/clients
    local packages=(@anthropic-ai/claude-code@2.1.359 @openai/codex@0.177.4 @github/copilot@1.0.102 @google/gemini-cli@0.72.0)
    if [[ $(cat "$prefix/installed" 2>/dev/null) != "${packages[*]}" ]]; then
        npm install --prefix "$prefix" --save-exact --no-audit --no-fund "${packages[@]}"
        echo "${packages[*]}" >"$prefix/installed"
    fi
    export CLIENTS_BIN=$prefix/node_modules/.bin
}
install_clients
