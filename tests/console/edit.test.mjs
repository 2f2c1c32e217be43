// Tests creating, editing, moving and deleting items, and failed saves.

import assert from "node:assert/strict";
import { testConsole, saveScreenshot, clickAndWait, assertContainsText } from "./helpers.mjs";

const LOGGER_RULE_PATH = ".pathrule/rules/use-the-logger.md";
const getBodyField = (page) => page.getByLabel("Text Markdown");

testConsole("a rule is previewed during editing and enforced after saving", async ({ sandbox, page, navigateTo }) => {
  await navigateTo("/?path=/api");
  await clickAndWait(page, "New item");
  assert(!(await page.getByLabel("Forbidden text").isVisible()));
  await page.getByRole("radio", { name: /^Rule/ }).check();
  await page.getByLabel("Title").fill("No eval");
  await getBodyField(page).fill("Parse it instead.");
  const result = page.locator("#sample");
  await page.getByLabel("Its text").fill("// eval(a) is banned\nconst b = eval(a);\n");
  await result.getByText("add a check").waitFor();
  await page.getByLabel("Forbidden text").fill("eval(");
  await result.getByText("unclosed group").waitFor();
  await page.getByLabel("Forbidden text").fill("");
  await page.getByLabel("Forbidden code").fill("eval($A)");
  await page.getByLabel("A new file").fill("web/a.ts");
  await result.getByText("does not cover").waitFor();
  await page.getByLabel("A new file").fill("api/a.ts");
  await result.getByText("api/a.ts:2: matches the forbidden").waitFor();
  await page.getByLabel("Forbidden commands").fill("npm publish");
  await page.getByLabel("A command").fill("make && npm publish --tag next");
  await result.getByText("runs the forbidden command").waitFor();
  assert.equal(await result.locator("li").count(), 2);
  await saveScreenshot(page, "new rule");

  await clickAndWait(page, "Save");
  await assertContainsText(page, "Saved.");
  const writeEvent = { tool_name: "Write", tool_input: { file_path: `${sandbox.repo}/api/a.ts`, content: "eval(a);" } };
  assert.match(sandbox.runHook("one", "pre-tool-use", "PreToolUse", writeEvent), /"deny".*No eval/);
});

testConsole("an edit preserves the rest of the file", async ({ sandbox, page, navigateTo }) => {
  const file =
    "---\r\n# Ours\r\ntitle: Old\r\nowner: web\r\npath: [/web, /api]\r\nforbid_text: ['a, b', ' c']\r\n---\r\nOne\r\n\r\nTwo\r\n";
  sandbox.writeFile(".pathrule/rules/kept.md", file);
  await navigateTo("/edit?id=kept");
  await page.getByLabel("Title").fill("New");
  await page.keyboard.press("Control+Enter");
  await page.waitForURL(/done=saved/);
  assert.equal(sandbox.readFile(".pathrule/rules/kept.md"), file.replace("Old", "New"));

  await clickAndWait(page, "Edit");
  await clickAndWait(page, "Edit as a file");
  const text = page.getByLabel("The whole file");
  await text.fill((await text.inputValue()).replace("Two", "Three"));
  await clickAndWait(page, "Save");
  assert.equal(sandbox.readFile(".pathrule/rules/kept.md"), file.replace("Old", "New").replace("Two", "Three"));
});

testConsole("a conflicting save shows both texts and loses neither", async ({ sandbox, page, navigateTo }) => {
  await navigateTo("/edit?id=use-the-logger");
  await getBodyField(page).fill("Mine.");
  sandbox.writeFile(LOGGER_RULE_PATH, `${sandbox.readFile(LOGGER_RULE_PATH)}Theirs.\n`);
  await clickAndWait(page, "Save");
  await assertContainsText(page.locator("#theirs"), "Theirs.");
  await assertContainsText(page.locator("#yours .added"), "Mine.");
  assert.equal(await getBodyField(page).inputValue(), "Mine.");
  assert.match(sandbox.readFile(LOGGER_RULE_PATH), /Theirs\.\n$/);
  await saveScreenshot(page, "conflict");

  await clickAndWait(page, "Save");
  assert.match(sandbox.readFile(LOGGER_RULE_PATH), /---\nMine\.\n$/);
  await clickAndWait(page, "Its history");
  await assertContainsText(page.locator(".diff"), "Theirs.");
});

testConsole("a rejected save preserves the form input", async ({ sandbox, page, navigateTo }) => {
  await navigateTo("/edit?id=use-the-logger");
  await getBodyField(page).fill("Long work.");
  await page.getByLabel(/^Path/).fill("../elsewhere");
  await clickAndWait(page, "Save");
  await assertContainsText(page.getByRole("alert"), "leaves the workspace");

  await page.getByLabel(/^Path/).fill("/web");
  sandbox.runPathrule(["rm", "use-the-logger"]);
  await clickAndWait(page, "Save");
  await assertContainsText(page.getByRole("alert"), "deleted while you were editing");
  await clickAndWait(page, "Save");
  assert.match(sandbox.readFile(".pathrule/rules/log-through-the-logger.md"), /forbid_text.*Long work\./s);
});

testConsole("an item is moved, deleted and restored", async ({ sandbox, page, navigateTo }) => {
  await navigateTo("/item?id=use-the-logger");
  await page.getByLabel("Move to").fill("/api");
  await clickAndWait(page, "Move");
  const movedContent = sandbox.readFile(LOGGER_RULE_PATH);
  assert.match(movedContent, /^path: \/api$/m);
  await clickAndWait(page, "Delete");
  assert(!sandbox.hasFile(LOGGER_RULE_PATH));
  await clickAndWait(page.locator("article", { hasText: "Log through the logger" }), "Restore");
  await assertContainsText(page, "Restored.");
  assert.equal(sandbox.readFile(LOGGER_RULE_PATH), movedContent);
});

testConsole("a directory with a comma in its name stays one path", async ({ sandbox, page, navigateTo }) => {
  await navigateTo("/?path=/notes, old");
  await clickAndWait(page, "New item");
  await page.getByLabel("Title").fill("Archived");
  await clickAndWait(page, "Save");
  await clickAndWait(page, "Move");
  const { items } = JSON.parse(sandbox.runPathrule(["list", "--json"]));
  assert.equal(items.find((item) => item.id === "archived").path, "/notes, old");
});

testConsole("a personal item is not written to the repository", async ({ sandbox, page, navigateTo }) => {
  await navigateTo("/new");
  await page.getByLabel("Title").fill("My port is 4000");
  // A check entered for a rule is discarded when the kind changes.
  await page.getByRole("radio", { name: /^Rule/ }).check();
  await page.getByLabel("Forbidden text").fill("3000");
  await page.getByRole("radio", { name: /^Memory/ }).check();
  await page.getByLabel("Store it").selectOption("personal");
  await clickAndWait(page, "Save");
  await assertContainsText(page, "personal:my-port-is-4000");
  assert(!sandbox.hasFile(".pathrule/memories/my-port-is-4000.md"));
});

testConsole(
  "an invalid item file is reported and can be fixed in the file editor",
  async ({ sandbox, page, navigateTo }) => {
    sandbox.writeFile(".pathrule/rules/typo.md", "---\ntitle: Typo\nforbid_text: '('\n---\nText\n");
    await navigateTo("/");
    await clickAndWait(page, "1 problem");
    await assertContainsText(page, ".pathrule/rules/typo.md:3");
    await saveScreenshot(page, "problems");
    await clickAndWait(page, "Edit");
    await page.getByLabel("The whole file").fill("---\ntitle: Typo\nforbid_text: '\\('\n---\nText\n");
    await clickAndWait(page, "Save");
    await navigateTo("/problems");
    await assertContainsText(page, "No problems");
  },
);
