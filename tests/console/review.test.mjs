// Tests reviewing and reverting agents' changes, staleness, and the activity page.

import assert from "node:assert/strict";
import { testConsole, saveScreenshot, clickAndWait, assertContainsText } from "./helpers.mjs";

const getCard = (page, text) => page.locator("article", { hasText: text });
const appendToMemory = (sandbox, text) =>
  sandbox.callTool("update_memory", { memory_id: "staging-resets", content_edit: { op: "append", text } });

testConsole(
  "agent changes can be approved or reverted, and proposals accepted or rejected",
  async ({ sandbox, page }) => {
    sandbox.callTool("write_memory", { node_path: "/web", title: "Good", content: "True." });
    sandbox.callTool("write_memory", { node_path: "/web", title: "Bad", content: "False." });
    sandbox.callTool("update_rule", { rule_id: "use-the-logger", patch: { enforcement: "advisory" } });
    sandbox.callTool("delete_rule", { rule_id: "no-force-push" });
    await clickAndWait(page, "Review");
    await clickAndWait(getCard(page, "Good"), "Keep");
    await clickAndWait(getCard(page, "Bad"), "Revert");
    await clickAndWait(getCard(page, "Log through the logger"), "Accept");
    await clickAndWait(getCard(page, "Never force-push"), "Reject");
    await assertContainsText(page, "Nothing to review");
    assert.deepEqual(
      ["memories/good", "memories/bad", "rules/no-force-push"].map((name) => sandbox.hasFile(`.pathrule/${name}.md`)),
      [true, false, true],
    );
    assert.match(sandbox.readFile(".pathrule/rules/use-the-logger.md"), /enforcement: advisory/);
  },
);

testConsole(
  "reverting an older change requires confirmation if it reverts later changes",
  async ({ sandbox, page }) => {
    const original = sandbox.readFile(".pathrule/memories/staging-resets.md");
    appendToMemory(sandbox, "First.");
    appendToMemory(sandbox, `${"Long. ".repeat(900)}\nSecond.`);
    await clickAndWait(page, "History");
    await clickAndWait(page, "There is more. Show the whole change");
    await assertContainsText(page, "Second.");
    await clickAndWait(page, "History");
    await clickAndWait(page.locator("article").last(), "Revert");
    await assertContainsText(page.locator(".removed").last(), "Second.");
    await saveScreenshot(page, "revert");
    await clickAndWait(page, "Revert all of it");
    assert.equal(sandbox.readFile(".pathrule/memories/staging-resets.md"), original);
  },
);

testConsole("a stale item is shown with its source and can be confirmed", async ({ sandbox, page, navigateTo }) => {
  sandbox.callTool("write_memory", {
    node_path: "/api",
    title: "Retries stop at three",
    content: "Three retries.",
    sources: ["api/retry.ts"],
  });
  sandbox.writeFile("api/retry.ts", "export const retries = 5;\n");
  await navigateTo("/review");
  await clickAndWait(page, "Stale");
  await assertContainsText(page, "api/retry.ts has changed");
  await saveScreenshot(page, "stale");
  await clickAndWait(page, "Retries stop at three");
  await assertContainsText(page, "export const retries = 5;");
  await saveScreenshot(page, "stale item");
  sandbox.writeFile("api/retry.ts", "export const retries = 3; // Again.\n");
  await clickAndWait(page, "It is still true");
  await assertContainsText(page.getByRole("alert"), "has changed again");
  await navigateTo("/?path=/api");
  await assertContainsText(page.locator("#own li", { hasText: "Retries stop" }), "stale");
  await clickAndWait(page, "Retries stop at three");
  await clickAndWait(page, "It is still true");
  await assertContainsText(page, "Confirmed.");
  await navigateTo("/stale");
  assert.doesNotMatch(await page.locator("main").innerText(), /Retries stop/);
});

testConsole(
  "the timeline lists activity and denials, and the chart shows delivered context",
  async ({ sandbox, page, navigateTo }) => {
    for (let step = 1; step <= 21; step++)
      sandbox.callTool("log_activity", { task_summary: `Step ${step}.`, node_path: "/web" });
    const hookResponse = JSON.parse(sandbox.runHook("one", "session-start", "SessionStart", { source: "startup" }));
    // The supervisor records a response after it has sent it.
    sandbox.runPathrule(["daemon", "stop"]);
    const stats = JSON.parse(sandbox.runPathrule(["stats", "--json"]));
    await navigateTo("/activity");
    const expectedValues = [hookResponse.hookSpecificOutput.additionalContext.length, stats.chars_if_all_loaded, 1];
    assert.deepEqual(
      await page.locator("#delivered strong").allInnerTexts(),
      expectedValues.map((value) => value.toLocaleString("en")),
    );
    assert.equal(await page.locator("#delivered rect.sent").count(), 1);

    sandbox.runHook("one", "pre-tool-use", "PreToolUse", {
      tool_name: "Bash",
      tool_input: { command: "git push --force" },
    });
    sandbox.runHook("two", "session-start", "SessionStart", { source: "startup" });
    sandbox.runPathrule(["daemon", "stop"]);
    await navigateTo("/activity");
    assert.equal(await page.locator("#delivered strong").last().innerText(), "2");
    await assertContainsText(page.locator(".timeline li").first(), "no-force-push");
    await clickAndWait(page, "Older");
    assert.deepEqual(await page.locator(".timeline li p:first-child").allInnerTexts(), ["Step 2.", "Step 1."]);
    await page.getByLabel("Show").selectOption("denial");
    await clickAndWait(page, "Filter");
    assert.equal(await page.locator(".timeline li").count(), 1);
  },
);
