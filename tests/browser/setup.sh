# shellcheck shell=bash
# Sourced by the checks that drive a browser, from the repository's root.

if ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
fi

# npm_ci DIRECTORY: installs the packages in DIRECTORY/package-lock.json, unless they are already installed.
npm_ci() {
  cmp -s "$1/package-lock.json" "$1/node_modules/installed.json" && return
  npm ci --prefix "$1" --engine-strict --ignore-scripts --no-audit --no-fund --loglevel=error
  cp "$1/package-lock.json" "$1/node_modules/installed.json"
}

# lint_js PATH...: runs ESLint on each PATH.
lint_js() {
  tests/browser/node_modules/.bin/eslint --config tests/browser/eslint.config.mjs "$@"
}

npm_ci tests/browser
