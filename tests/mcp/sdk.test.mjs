// Both generations of the official SDK's client call every tool of a real `pathrule mcp`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempDisposableSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";

import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { SDKS } from "./sdks.mjs";

const PATHRULE = resolve(process.env.PATHRULE_BIN, "pathrule");
const CLIENT_INFO = { name: "sdk-test", version: "1" };

async function connectClient(t, sdk, options = {}, extraEnv = {}) {
  const temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "pathrule-"));
  const root = realpathSync(temporaryDirectory.path);
  const [cwd, env] = [join(root, "repo"), { HOME: root, PATHRULE_HOME: join(root, "state"), ...extraEnv }];
  mkdirSync(join(cwd, "web"), { recursive: true });
  writeFileSync(join(cwd, "web/cache.ts"), "export const cache = new Map();\n");
  execFileSync(PATHRULE, ["init"], { cwd, env });
  const client = new sdk.Client(CLIENT_INFO, { ...sdk.options, ...options });
  t.after(async () => {
    await client.close();
    temporaryDirectory.remove();
  });
  await client.connect(new sdk.StdioTransport({ command: PATHRULE, args: ["mcp"], cwd, env }));
  assert.equal(client.getNegotiatedProtocolVersion?.(), sdk.version);
  return { client, cwd };
}

async function callEveryTool(t, sdk) {
  const { client, cwd } = await connectClient(t, sdk);
  assert.match(client.getInstructions(), /pathrule_get_context/);
  const { tools } = await client.listTools();
  const uncalledTools = new Set(tools.map((tool) => tool.name));
  const callTool = async (shortName, args) => {
    const { name, inputSchema } = tools.find((tool) => tool.name === `pathrule_${shortName}`);
    assert.ok(
      new AjvJsonSchemaValidator().getValidator(inputSchema)(args).valid,
      `${name}'s input schema rejects the arguments`,
    );
    uncalledTools.delete(name);
    const result = await client.callTool({ name, arguments: args });
    const json = JSON.parse(result.content[0].text);
    assert.equal(result.isError, !json.ok);
    return json;
  };
  const getIds = (list) => list.map((item) => item.id);

  const { pong, echo, workspace } = await callTool("ping", { message: "hello" });
  assert.deepEqual([pong, echo, workspace], [true, "hello", cwd]);
  const [node_path, content] = ["/web", "First."];
  await callTool("write_memory", { node_path, content, title: "Cache per tab", sources: ["web/cache.ts"] });
  await callTool("write_rule", { node_path, content, name: "No any", scope_type: "file_type", globs: ["*.ts"] });
  await callTool("write_skill", { node_path, content, name: "Deploy", description: "Ship the site" });

  const context = await callTool("get_context", { node_path: "/web/cache.ts", user_intent: "fix it" });
  assert.deepEqual(getIds([...context.memories, ...context.rules, ...context.skills]), [
    "cache-per-tab",
    "no-any",
    "deploy",
  ]);
  assert.equal((await callTool("get_tree", { depth: 1 })).nodes[0].beneath, 3);
  assert.deepEqual(getIds((await callTool("get_node", { node_id: "/web" })).rules), ["no-any"]);
  assert.deepEqual(getIds((await callTool("list_memories", {})).memories), ["cache-per-tab"]);
  assert.deepEqual(getIds((await callTool("search", { query: "ship" })).matches), ["deploy"]);
  assert.equal((await callTool("goto", { target: "wbe" })).node_path, "/web");
  assert.ok(
    (
      await callTool("log_activity", {
        task_summary: "Did",
        files_touched: { total: 1, by_area: { web: ["web/a.ts"] } },
      })
    ).id,
  );
  writeFileSync(join(cwd, "web/cache.ts"), "export const cache = new WeakMap();\n");
  assert.equal((await callTool("verify", { id: "cache-per-tab" })).stale, true);
  await callTool("verify", { id: "cache-per-tab", confirm: true });
  assert.equal((await callTool("verify", { id: "cache-per-tab" })).stale, false);

  for (const [kind, id] of [
    ["memory", "cache-per-tab"],
    ["rule", "no-any"],
    ["skill", "deploy"],
  ]) {
    const idArgument = { [`${kind}_id`]: id };
    const expected_version_id = (await callTool(`read_${kind}`, idArgument)).version_id;
    const fields = kind === "memory" ? { content: "Second." } : { patch: { content: "Second." } };
    assert.ok((await callTool(`update_${kind}`, { ...idArgument, ...fields, expected_version_id })).ok);
    assert.equal((await callTool(`delete_${kind}`, { ...idArgument, expected_version_id })).error.code, "conflict");
    assert.ok((await callTool(`delete_${kind}`, idArgument)).ok);
    assert.equal((await callTool(`read_${kind}`, idArgument)).error.code, "not_found");
    await callTool(`update_${kind}`, { ...idArgument, restore: true });
    assert.equal((await callTool(`read_${kind}`, idArgument)).content, "Second.");
  }
  assert.deepEqual([...uncalledTools], []);
}

async function assertLazyToolListing(t, sdk) {
  const { promise: updatedTools, resolve: resolveUpdatedTools } = Promise.withResolvers();
  const listChanged = { tools: { debounceMs: 0, onChanged: (_, tools) => resolveUpdatedTools(tools) } };
  const { client } = await connectClient(t, sdk, { listChanged }, { PATHRULE_MCP_TOOLS: "lazy" });
  const hasWriteTool = (tools) => tools.some((tool) => tool.name === "pathrule_write_memory");
  assert.ok(!hasWriteTool((await client.listTools()).tools));
  await client.callTool({ name: "pathrule_enable_writes", arguments: {} });
  assert.ok(hasWriteTool(await updatedTools));
}

for (const [name, sdk] of Object.entries(SDKS)) {
  test(`${name} calls every tool`, { timeout: 60_000 }, (t) => callEveryTool(t, sdk));
  test(`${name} is notified of the write tools in lazy mode`, { timeout: 60_000 }, (t) =>
    assertLazyToolListing(t, sdk),
  );
}
