// Headless Chromium for the checks that drive a browser. `CHROMIUM` overrides the executable.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const OFFLINE_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

/** Launches a Playwright `Browser` with an empty profile, which resolves only loopback host names. */
export function launchBrowser() {
  const executablePath = execFileSync("which", [process.env.CHROMIUM ?? "chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: OFFLINE_FLAGS });
}
