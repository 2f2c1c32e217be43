// Tests sign-in by users and MCP clients through the real pages.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { getBinaryPath } from "../browser/sandbox.mjs";
import { saveScreenshot, clickAndWait, assertContainsText } from "../console/helpers.mjs";
import { SDKS } from "../mcp/sdks.mjs";
import { OWNER_EMAIL, PASSWORD, waitForOutput, startHttpServer, submitForm, testWithTeamServer } from "./helpers.mjs";

const CLIENT_INFO = { name: "sdk-test", version: "1" };
const SIGN_IN_LINK = /http:\S+\/sign-in\/\S+(?=\n)/;

/** Signs in as the owner at `link`, and grants the requested permissions except `deniedPermissions`. */
async function authorizeClient(page, link, deniedPermissions = []) {
  await page.goto(link);
  await submitForm(page, { Email: OWNER_EMAIL, Password: PASSWORD }, "Sign in");
  for (const label of deniedPermissions) await page.getByLabel(label).uncheck();
  await saveScreenshot(page, "team-consent");
  await clickAndWait(page, "Allow");
}

/** Connects a client that is configured with only the server's URL, through the owner's OAuth authorization. */
async function connectAuthorizedClient({ t, url, newPage }, sdk, deniedPermissions) {
  const redirectUrl = `${await startHttpServer(t, (_, response) => response.end("Signed in."))}/callback`;
  const [authState, page] = [{}, await newPage()];
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "SDK test", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    redirectToAuthorization: (link) => authorizeClient(page, link.href, deniedPermissions),
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    authProvider[name] = () => authState[name];
    authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (authState[name] = value);
  }
  const createTransport = () => new sdk.HttpTransport(new URL("/mcp", url), { authProvider });
  const unauthorizedTransport = createTransport();
  await assert.rejects(new sdk.Client(CLIENT_INFO, sdk.options).connect(unauthorizedTransport), /Unauthorized/);
  const callbackParams = new URL(page.url()).searchParams;
  await unauthorizedTransport.finishAuth(callbackParams.get("code"), callbackParams.get("iss"));

  const client = new sdk.Client(CLIENT_INFO, sdk.options);
  t.after(() => client.close());
  await client.connect(createTransport());
  assert.equal(client.getNegotiatedProtocolVersion?.(), sdk.version);
  return { client, authState };
}

async function callTool(client, tool, args = {}) {
  return JSON.parse((await client.callTool({ name: `pathrule_${tool}`, arguments: args })).content[0].text);
}

async function callEveryTool(client) {
  const uncalledTools = new Set((await client.listTools()).tools.map((tool) => tool.name.replace("pathrule_", "")));
  const assertCallSucceeds = async (tool, args) => {
    const result = await callTool(client, tool, { workspace_id: "shop", ...args });
    assert.ok(result.ok, `${tool}: ${JSON.stringify(result)}`);
    uncalledTools.delete(tool);
    return result;
  };
  const getIds = (list) => list.map((item) => item.id);
  assert.deepEqual(getIds((await assertCallSucceeds("list_workspaces")).workspaces), ["shop"]);
  assert.equal((await assertCallSucceeds("ping", { message: "hello" })).echo, "hello");
  await assertCallSucceeds("write_memory", { node_path: "/web", title: "Fact", content: "First." });
  await assertCallSucceeds("write_rule", { node_path: "/web", name: "Style", content: "First." });
  await assertCallSucceeds("write_skill", {
    node_path: "/web",
    name: "Deploy",
    content: "First.",
    description: "Ship the site",
  });
  const { memories, rules, skills } = await assertCallSucceeds("get_context", {
    node_path: "/web/cart.ts",
    user_intent: "fix it",
  });
  assert.deepEqual(getIds([...memories, ...rules, ...skills]), ["team:fact", "team:style", "team:deploy"]);
  assert.equal((await assertCallSucceeds("get_tree")).nodes[0].beneath, 3);
  assert.deepEqual(getIds((await assertCallSucceeds("get_node", { node_id: "/web" })).rules), ["team:style"]);
  assert.deepEqual(getIds((await assertCallSucceeds("list_memories")).memories), ["team:fact"]);
  assert.deepEqual(getIds((await assertCallSucceeds("search", { query: "ship" })).matches), ["team:deploy"]);
  assert.equal((await assertCallSucceeds("goto", { target: "wbe" })).node_path, "/web");
  await assertCallSucceeds("log_activity", { task_summary: "Called every tool" });
  for (const [kind, id] of Object.entries({ memory: "team:fact", rule: "team:style", skill: "team:deploy" })) {
    const idArgument = { [`${kind}_id`]: id };
    await assertCallSucceeds(`update_${kind}`, { ...idArgument, content_edit: { op: "append", text: "Second." } });
    assert.match((await assertCallSucceeds(`read_${kind}`, idArgument)).content, /First\.\s+Second\./);
    await assertCallSucceeds(`delete_${kind}`, idArgument);
  }
  assert.deepEqual([...uncalledTools], []);
}

for (const [name, sdk] of Object.entries(SDKS)) {
  testWithTeamServer(`${name} signs in, calls every tool and refreshes its token`, async (team) => {
    const { client, authState } = await connectAuthorizedClient(team, sdk);
    await callEveryTool(client);
    const initialTokens = authState.tokens;
    authState.tokens = { ...initialTokens, access_token: "expired" };
    assert.ok((await callTool(client, "ping")).ok);
    assert.notEqual(authState.tokens.refresh_token, initialTokens.refresh_token);
    await team.owner.goto(`${team.url}/w/shop/activity`);
    await assertContainsText(team.owner, "Called every tool");
  });
}

testWithTeamServer("a client has only the selected permissions, until it is revoked", async (team) => {
  const { client } = await connectAuthorizedClient(team, SDKS["SDK 2 at 2026-07-28"], [
    "Write, change and delete them",
  ]);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.filter((tool) => !tool.annotations.readOnlyHint).map((tool) => tool.name),
    ["pathrule_log_activity"],
  );
  const deniedResult = await callTool(client, "write_memory", { node_path: "/", title: "Fact", content: "Text." });
  assert.equal(deniedResult.error.code, "permission_denied");
  await team.owner.goto(`${team.url}/tokens`);
  await assertContainsText(team.owner, "SDK test");
  await saveScreenshot(team.owner, "team-tokens");
  await clickAndWait(team.owner, "Revoke");
  await assert.rejects(callTool(client, "ping"), /revoked/);
});

testWithTeamServer("pathrule proxy signs in once, and calls every tool", async ({ t, sandbox, url, newPage }) => {
  const sdk = SDKS["SDK 2 at 2025-11-25"];
  const connectProxy = async (whileConnecting) => {
    const env = { ...sandbox.env, BROWSER: "no-such-browser" };
    const transport = new sdk.StdioTransport({
      command: getBinaryPath("pathrule"),
      args: ["proxy", `${url}/mcp`],
      env,
      stderr: "pipe",
    });
    const client = new sdk.Client(CLIENT_INFO);
    t.after(() => client.close());
    await Promise.all([client.connect(transport), whileConnecting?.(transport.stderr)]);
    return client;
  };
  await callEveryTool(
    await connectProxy(async (stderr) => authorizeClient(await newPage(), await waitForOutput(stderr, SIGN_IN_LINK))),
  );
  assert.equal((await callTool(await connectProxy(), "ping")).workspace, "shop");
});

testWithTeamServer(
  "an invited viewer links a checkout, and its hook enforces a rule from the console",
  async ({ sandbox, url, owner, newPage }) => {
    await saveScreenshot(owner, "team-workspaces");
    await clickAndWait(owner, "Members");
    await owner.getByLabel("Invited role").selectOption("viewer");
    await submitForm(owner, { "Email to invite": "viewer@example.com" }, "Invite");
    await saveScreenshot(owner, "team-members");
    const viewer = await newPage();
    await viewer.goto(await owner.locator("#secret").inputValue());
    await saveScreenshot(viewer, "team-join");
    await submitForm(viewer, { "Your name": "Viewer", Password: PASSWORD }, "Join");

    await owner.goto(`${url}/w/shop/new?kind=rule`);
    await owner.locator("[name=title]").fill("No alerts");
    await owner.locator("[name=forbid_text]").fill("alert\\(");
    await owner.locator("[name=body]").fill("Show a toast.");
    await clickAndWait(owner, "Save");
    await saveScreenshot(owner, "team-item");

    const login = spawn(getBinaryPath("pathrule"), ["login", url], {
      env: { ...sandbox.env, BROWSER: "no-such-browser" },
    });
    const exited = once(login, "exit");
    await viewer.goto(await waitForOutput(login.stderr, SIGN_IN_LINK));
    await clickAndWait(viewer, "Allow");
    assert.deepEqual(await exited, [0, null]);
    assert.match(sandbox.runPathrule(["link", "shop"]), /Team items: 1/);
    const writeEvent = {
      tool_name: "Write",
      tool_input: { file_path: `${sandbox.repo}/notes.txt`, content: "alert(1)" },
    };
    assert.match(sandbox.runHook("session", "pre-tool-use", "PreToolUse", writeEvent), /"deny".*team:no-alerts/);

    await owner.goto(`${url}/w/shop/members`);
    await clickAndWait(owner.getByRole("row", { name: "viewer@example.com" }), "Remove");
    assert.equal((await viewer.goto(`${url}/w/shop`)).status(), 404);
  },
);
