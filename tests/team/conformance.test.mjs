// Runs the MCP conformance suite through a relay that adds a token.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { clickAndWait } from "../console/helpers.mjs";
import { waitForOutput, startHttpServer, createToken, testWithTeamServer } from "./helpers.mjs";

const CONFORMANCE_EXECUTABLE = join(import.meta.dirname, "../proxy/node_modules/.bin/conformance");

/** The other scenarios need sessions, prompts, resources, logging, or the suite's own sample tools. */
const APPLICABLE_SCENARIOS = {
  "2025-06-18": ["server-initialize", "ping", "tools-list"],
  "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
  "2026-07-28": [
    "server-stateless",
    "tools-list",
    "caching",
    "http-header-validation",
    "dns-rebinding-protection",
    "server-sse-multiple-streams",
    "input-required-result-unsupported-methods",
  ],
};

/** Matches the errors of checks, within the scenarios above, that need those same features. */
const INAPPLICABLE_CHECK_PATTERN =
  /^Not testable: server does not list the diagnostic tool|^(prompts|resources)\/\S+ returned JSON-RPC error -32601/;

/** Client ID metadata documents are recommended, not required, and would make the server fetch untrusted URLs. */
const KNOWN_WARNING = "authorization-server-metadata-cimd";

/** Runs the suite, and returns the number of passed checks. Asserts that there is no unexpected failure or warning. */
async function runConformanceSuite(sandbox, args, whileRunning) {
  const resultsDirectory = join(sandbox.root, crypto.randomUUID());
  const suite = spawn(CONFORMANCE_EXECUTABLE, [...args, "--output-dir", resultsDirectory], {
    env: sandbox.env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  await Promise.all([once(suite, "exit"), whileRunning?.(suite.stdout), suite.stdout.resume()]);
  const files = globSync("**/*checks.json", { cwd: resultsDirectory });
  const checks = files.flatMap((file) => JSON.parse(readFileSync(join(resultsDirectory, file))));
  const isUnexpectedResult = ({ id, status, errorMessage }) =>
    (status === "FAILURE" && !INAPPLICABLE_CHECK_PATTERN.test(errorMessage)) ||
    (status === "WARNING" && id !== KNOWN_WARNING);
  assert.deepEqual(checks.filter(isUnexpectedResult), []);
  const passedCount = checks.filter((check) => check.status === "SUCCESS").length;
  assert.ok(passedCount > 0, args.join(" "));
  return passedCount;
}

testWithTeamServer("the applicable server scenarios pass", async ({ t, sandbox, url, owner }) => {
  const authorization = `Bearer ${await createToken(owner, "Conformance")}`;
  const relayUrl = await startHttpServer(t, (clientRequest, clientResponse) => {
    const options = { method: clientRequest.method, headers: { ...clientRequest.headers, authorization } };
    clientRequest.pipe(
      request(`${url}/mcp`, options, (serverResponse) =>
        serverResponse.pipe(clientResponse.writeHead(serverResponse.statusCode, serverResponse.headers)),
      ),
    );
  });
  for (const [revision, scenarios] of Object.entries(APPLICABLE_SCENARIOS)) {
    let checkCount = 0;
    for (const scenario of scenarios) {
      checkCount += await runConformanceSuite(sandbox, [
        "server",
        "--url",
        `${relayUrl}/mcp`,
        "--spec-version",
        revision,
        "--scenario",
        scenario,
      ]);
    }
    t.diagnostic(`${revision}: ${scenarios.length} scenarios, ${checkCount} checks`);
  }
});

testWithTeamServer("the authorization server scenarios pass", async ({ t, sandbox, url, owner }) => {
  const port = await findFreePort();
  const registration = { redirect_uris: [`http://127.0.0.1:${port}/callback`], token_endpoint_auth_method: "none" };
  const { client_id } = await (await owner.request.post(`${url}/oauth/register`, { data: registration })).json();
  const args = ["authorization", "--url", url, `--client-id=${client_id}`, "--resource", `${url}/mcp`, "--port", port];
  const checkCount = await runConformanceSuite(sandbox, args, async (stdout) => {
    await owner.goto(await waitForOutput(stdout, /http:\S+\/oauth\/authorize\?\S+(?=\n)/));
    await clickAndWait(owner, "Allow");
  });
  t.diagnostic(`${checkCount} checks`);
});

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
