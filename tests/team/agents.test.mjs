// Tests the real Claude Code and Codex against a mock model, with a token and no local items.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getBinaryPath } from "../browser/sandbox.mjs";
import { assertContainsText } from "../console/helpers.mjs";
import { createToken, testWithTeamServer } from "./helpers.mjs";

const CLIENT_RUNNER = join(import.meta.dirname, "../clients/harness/run_client.py");
const RULE_BODY = "Prices are whole cents, marked 7f3a.";

const STEPS = [
  { name: "pathrule_get_context", input: { node_path: "/billing/price.ts" } },
  { name: "pathrule_log_activity", input: { task_summary: "Read the price rule" } },
].map((step) => ({ do: "mcp", server: "pathrule", ...step }));

for (const agent of ["claude", "codex"]) {
  testWithTeamServer(
    `${agent} reads a published rule and logs activity, with a token`,
    async ({ sandbox, url, owner }) => {
      const token = await createToken(owner, "Hosted agent");
      sandbox.writeFile(".pathrule/rules/cents.md", `---\npath: /billing\n---\n${RULE_BODY}\n`);
      sandbox.runPathrule(["login", url, "--with-token"], token);
      sandbox.runPathrule(["publish", "--workspace", "shop"]);

      const [repo, home, steps, out] = ["empty", "agent-home", "steps.json", "out"].map((name) =>
        join(sandbox.root, name),
      );
      sandbox.runCommand("git", ["init", "-q", repo]);
      writeFileSync(steps, JSON.stringify(STEPS));
      const env = {
        AGENT: join(process.env.CLIENTS_BIN, agent),
        PATHRULE: getBinaryPath("pathrule"),
        PATHRULE_HOME: sandbox.env.PATHRULE_HOME,
        PATHRULE_TOKEN: token,
      };
      const options = {
        client: agent,
        bin: join(import.meta.dirname, "with_team_server.sh"),
        repo,
        home,
        prompt: "Go.",
        steps,
        out,
      };
      const args = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
      try {
        sandbox.runCommand("python3", [
          "-B",
          CLIENT_RUNNER,
          ...args,
          ...Object.entries(env).map((pair) => `--env=${pair.join("=")}`),
        ]);
      } catch (cause) {
        throw new Error(["stdout.txt", "stderr.txt"].map((file) => readFileSync(join(out, file))).join("\n"), {
          cause,
        });
      }
      assert.ok(readFileSync(join(out, "requests.jsonl"), "utf8").includes(RULE_BODY));
      await owner.goto(`${url}/w/shop/activity`);
      await assertContainsText(owner, "Read the price rule");
    },
  );
}
