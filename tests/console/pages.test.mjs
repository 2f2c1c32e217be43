// Tests every page: empty and populated, light and dark, wide and narrow, and with HTML in item text.

import assert from "node:assert/strict";
import {
  MARKUP,
  testConsole,
  saveScreenshot,
  clickAndWait,
  assertContainsText,
  assertPageLayouts,
} from "./helpers.mjs";

const LIST_PAGES = {
  map: "/?path=/web",
  search: "/search?q=cart",
  try: "/try?path=web/src/cart.ts",
  new: "/new",
  review: "/review",
  stale: "/stale",
  problems: "/problems",
  activity: "/activity",
  history: "/history",
  trash: "/trash",
};
const ALL_PAGES = {
  ...LIST_PAGES,
  item: "/item?id=use-the-logger",
  edit: "/edit?id=use-the-logger",
  missing: "/item?id=use-the-loger",
};

function seedActivity(sandbox) {
  sandbox.callTool("write_memory", {
    node_path: "/web/src",
    title: "Cart totals round once",
    content: "Round the total, never a line.",
  });
  sandbox.callTool("update_memory", {
    memory_id: "staging-resets",
    content_edit: { op: "append", text: "Seed data comes back too." },
  });
  sandbox.callTool("update_rule", { rule_id: "use-the-logger", patch: { enforcement: "advisory" } });
  const files_touched = { total: 2, by_area: { web: ["web/src/cart.ts", "web/src/log.ts"] } };
  sandbox.callTool("log_activity", {
    task_summary: "Logged cart totals through the logger.",
    node_path: "/web",
    files_touched,
  });
  sandbox.runHook("one", "session-start", "SessionStart", { source: "startup" });
  sandbox.runHook("one", "pre-tool-use", "PreToolUse", {
    tool_name: "Bash",
    tool_input: { command: "git push --force" },
  });
  sandbox.runPathrule(["rm", "release"]);
}

testConsole("every page renders in an empty workspace", (fixture) => assertPageLayouts(fixture, LIST_PAGES, "empty"), {
  empty: true,
});

testConsole("every page renders in light and dark themes at wide and narrow widths", async (fixture) => {
  const { sandbox, page } = fixture;
  const getBackgroundColor = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  seedActivity(sandbox);
  await assertPageLayouts(fixture, ALL_PAGES, "light");
  const lightBackground = await getBackgroundColor();
  await page.emulateMedia({ colorScheme: "dark" });
  if (process.env.SCREENSHOTS) await assertPageLayouts(fixture, ALL_PAGES, "dark");
  await page.setViewportSize({ width: 360, height: 740 });
  await assertPageLayouts(fixture, ALL_PAGES, "narrow");
  assert.notEqual(await getBackgroundColor(), lightBackground);
});

testConsole("HTML is escaped on every page", async ({ sandbox, page, navigateTo }) => {
  const content = `cart ${MARKUP}\n\n</textarea></pre>${MARKUP}\n\n[a](javascript:alert(3)) ![b](https://example.com/b.png)\n\n|c|\n|:-:|\n|d|`;
  const path = "/web/<img src=x>";
  const { id } = sandbox.callTool("write_rule", { node_path: path, name: MARKUP, content, forbid_text: "<img src=x>" });
  const deletedItem = sandbox.callTool("write_memory", { node_path: "/", title: MARKUP, content });
  sandbox.runPathrule(["rm", deletedItem.id]);
  sandbox.callTool("log_activity", { task_summary: MARKUP, node_path: path });
  sandbox.writeFile(".pathrule/rules/odd.md", `---\npriority: ${MARKUP}\n---\n`);
  const formatQuery = (values) => `?${new URLSearchParams(values)}`;
  const pages = [
    `/${formatQuery({ path })}`,
    `/search${formatQuery({ q: MARKUP })}`,
    `/try${formatQuery({ path, prompt: MARKUP })}`,
  ];
  for (const url of [
    ...pages,
    "/review",
    "/history",
    "/trash",
    "/activity",
    "/problems",
    `/item${formatQuery({ id: MARKUP })}`,
    `/item?id=${id}`,
  ]) {
    await navigateTo(url);
    await assertContainsText(page, MARKUP);
    assert.equal(await page.locator("main :is(img, script, [href^=javascript])").count(), 0, url);
  }
  await clickAndWait(page, "Edit");
  assert.equal(await page.getByLabel("Title").inputValue(), MARKUP);
  assert.equal(await page.getByLabel("Text Markdown").inputValue(), content);
});

testConsole("the sign-in link is single-use", async ({ page, link, browser }) => {
  assert.doesNotMatch(page.url(), /token/);
  const otherPage = await browser.newPage();
  assert.equal((await otherPage.goto(link)).status(), 401);
  await saveScreenshot(otherPage, "used link");
  await otherPage.close();
  assert.equal((await page.goto(link)).status(), 200);
});
