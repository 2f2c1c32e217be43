// Tests the packaged extension in a real VS Code. The tests share one window, and run in order.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { after, afterEach, before, test } from "node:test";
import { launchBrowser } from "../browser/chromium.mjs";
import { Sandbox } from "../browser/sandbox.mjs";

const sandbox = new Sandbox();
const userDataDirectory = join(sandbox.root, "editor");
const binaryDirectory = join(userDataDirectory, "User/globalStorage/pathrule-rs.pathrule/bin");
let browser, page;

function writeSettings(settings) {
  const baseSettings = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": false,
    "extensions.autoUpdate": false,
    "extensions.ignoreRecommendations": true,
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.enableExperiments": false,
    "security.workspace.trust.startupPrompt": "always",
    "typescript.disableAutomaticTypeAcquisition": true,
    "typescript.validate.enable": false,
    "json.schemaDownload.enable": false,
    "npm.fetchOnlinePackageInfo": false,
    "git.enabled": false,
    // An editor that is slow to open takes the focus, which would close the command palette.
    "workbench.quickOpen.closeOnFocusLost": false,
    "terminal.integrated.gpuAcceleration": "off",
    "terminal.integrated.confirmOnKill": "never",
    "terminal.integrated.env.linux": { BROWSER: "true" },
  };
  for (const scope of ["User", "Machine"]) {
    fs.mkdirSync(join(userDataDirectory, scope), { recursive: true });
    fs.writeFileSync(join(userDataDirectory, scope, "settings.json"), JSON.stringify({ ...baseSettings, ...settings }));
  }
}

before(async () => {
  writeSettings({});
  sandbox.writeFile("web/src/debug.ts", 'export const level = 1;\nconsole.log("cart");\n');
  // An empty gallery keeps the editor from contacting a marketplace.
  Object.assign(sandbox.env, {
    EXTENSIONS_GALLERY: "{}",
    PATH: `${dirname(process.env.CODE_SERVER)}:${sandbox.env.PATH}`,
  });
  const options = ["--user-data-dir", userDataDirectory, "--disable-telemetry", "--disable-update-check"];
  sandbox.runCommand(process.env.CODE_SERVER, [...options, "--install-extension", process.env.VSIX]);
  const serverOptions = [...options, "--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-proxy"];
  const url = await sandbox.startServer(process.env.CODE_SERVER, serverOptions, /http:\/\/127\.0\.0\.1:\d+\//);
  browser = await launchBrowser();
  page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(60_000);
  await page.goto(`${url}?folder=${encodeURIComponent(sandbox.repo)}`);
});

afterEach(async ({ name }) => {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `vscode ${name}.png`) });
});

after(async () => {
  await browser?.close();
  await sandbox.close();
});

let hasFailed = false;

/** Defines a test that is skipped after an earlier failure, which leaves the window in an unknown state. */
function testStep(name, testBody) {
  test(name, async (context) => {
    if (hasFailed) return context.skip("an earlier step failed");
    hasFailed = true;
    await testBody();
    hasFailed = false;
  });
}

const getQuickPickItem = (text) => page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first();
const getTreeItem = (text) => page.locator(".sidebar").getByRole("treeitem", { name: text }).first();

async function selectQuickPickItem(input, text) {
  await page.keyboard.press("F1");
  await page.locator(".quick-input-box input").fill(input);
  await getQuickPickItem(text).click();
}

const runEditorCommand = (title) => selectQuickPickItem(`>${title}`, title);

async function openFile(file) {
  await selectQuickPickItem(file, file);
  await page.locator(".tab.active", { hasText: file }).waitFor();
}

testStep("the extension is inactive until the workspace is trusted", async () => {
  await page.getByRole("button", { name: /No, I don't trust/ }).click();
  await openFile("cart.ts");
  await runEditorCommand("Developer: Show Running Extensions");
  await page.locator(".runtime-extensions-editor .extension").first().waitFor();
  assert.doesNotMatch(await page.locator(".runtime-extensions-editor").innerText(), /Pathrule/);
  assert(!fs.existsSync(binaryDirectory));

  await runEditorCommand("Workspaces: Manage Workspace Trust");
  await page.getByRole("button", { name: "Trust", exact: true }).click();
  await page
    .locator(".monaco-modal-editor-block")
    .getByRole("button", { name: /^Close/ })
    .click();
  await page.getByRole("tab", { name: "Pathrule" }).waitFor();
});

testStep("the side bar follows the open file", async () => {
  await page.getByRole("tab", { name: "Pathrule" }).click();
  await openFile("cart.ts");
  await getTreeItem(/Log through the logger/).waitFor();
  assert(fs.existsSync(join(binaryDirectory, "pathrule-hook")));

  await openFile("refunds.ts");
  await getTreeItem(/Refunds need an idempotency key/).waitFor();
  assert.equal(await getTreeItem(/Log through the logger/).count(), 0);
  await getTreeItem(/Never force-push/).click();
  await page.locator(".tab.active", { hasText: "no-force-push.md" }).waitFor();
});

testStep("a violation is a diagnostic until it is fixed", async () => {
  await runEditorCommand("Problems: Focus on Problems View");
  const problem = page.locator(".markers-panel .monaco-list-row", { hasText: "use-the-logger" }).first();
  assert.match(await problem.innerText(), /Log through the logger.*Ln 2/s);
  await problem.click();
  await page.locator(".squiggly-error").waitFor();
  await openFile("debug.ts");
  await runEditorCommand("Delete Line");
  await runEditorCommand("File: Save");
  await problem.waitFor({ state: "detached" });
  // Simulates an agent writing to the open file.
  sandbox.writeFile("web/src/debug.ts", 'console.log("again");\n');
  await problem.waitFor();
});

testStep("an invalid item file produces a diagnostic", async () => {
  sandbox.writeFile(".pathrule/rules/typo.md", "---\ntitle: Typo\nforbid_text: '('\n---\nText\n");
  await page.locator(".markers-panel .monaco-list-row", { hasText: /forbid_text.*Ln 3/s }).waitFor();
});

testStep("the Explorer's menu adds an item at a path", async () => {
  await runEditorCommand("View: Show Explorer");
  await getTreeItem(/^db/).click({ button: "right" });
  await page.getByRole("menuitem", { name: "Add Rule, Memory or Skill Here" }).hover();
  await page.keyboard.press("Enter");
  await getQuickPickItem("Memory").click();
  await page.getByText("in one line").first().waitFor();
  await page.locator(".quick-input-box input").fill("--dry-run is the default");
  await page.keyboard.press("Enter");
  await page.locator(".tab.active", { hasText: "dry-run-is-the-default.md" }).waitFor();
  assert.match(sandbox.readFile(".pathrule/memories/dry-run-is-the-default.md"), /^path: \/db/m);
});

testStep("the MCP server is registered, and starts", async () => {
  await runEditorCommand("MCP: List Servers");
  await getQuickPickItem("pathrule").click();
  await getQuickPickItem("Start Server").click();
  await page.getByText(/Discovered\s\d\d\stools/).waitFor();
});

testStep("Install Hooks uses a binary path that is stable across extension updates", async () => {
  await runEditorCommand("Pathrule: Install Hooks");
  await getQuickPickItem("For me").click();
  await getQuickPickItem("copilot").waitFor();
  await page.keyboard.press("Enter");
  await page.getByText("hooks are installed").first().waitFor();
  const hooks = fs.readFileSync(join(sandbox.home, ".copilot/hooks/pathrule.json"), "utf8");
  assert(hooks.includes(join(binaryDirectory, "pathrule-hook")), hooks);
});

testStep("Open Console starts the console", async () => {
  await runEditorCommand("Pathrule: Open Console");
  await page.locator(".xterm-rows").getByText("The link works once").waitFor();
  await runEditorCommand("Terminal: Kill All Terminals");
});

testStep("pathrule.binaryFolder overrides the bundled binaries", async () => {
  await page.getByRole("tab", { name: "Pathrule" }).click();
  writeSettings({ "pathrule.binaryFolder": "~/missing" });
  await page.locator(".sidebar").getByText(`Cannot run ${sandbox.home}/missing/pathrule`).waitFor();
  writeSettings({ "pathrule.binaryFolder": process.env.PATHRULE_BIN });
  await getTreeItem(/Never force-push/).waitFor();
});
