// Tests browsing, searching and the preview of delivered context.

import assert from "node:assert/strict";
import { testConsole, saveScreenshot, clickAndWait, assertContainsText } from "./helpers.mjs";

const getItemTitles = (page, selector) => page.locator(`${selector} .items a`).allInnerTexts();

testConsole("the tree shows counts, and a node's own and inherited items", async ({ page }) => {
  const webLink = page.getByRole("navigation", { name: "Paths" }).getByRole("link", { name: /^web/ });
  assert.equal(await webLink.locator(".rule").textContent(), "2 rules");
  await webLink.click();
  await page.waitForURL(/path=\/web$/);
  assert.deepEqual(await getItemTitles(page, "#own"), [
    "Log through the logger",
    "Money is a whole number of cents",
    "The cart lives in the browser until checkout",
  ]);
  assert.equal((await getItemTitles(page, "#inherited"))[0], "Never force-push");

  await page.getByLabel("Go to a path").fill("api\\src\\new.ts");
  await page.keyboard.press("Enter");
  await page.getByText("Nothing is attached to this path itself").waitFor();
  await assertContainsText(page.locator("#inherited"), "Money is a whole number of cents");
});

testConsole(
  "long lists and large directories are paginated",
  async ({ sandbox, page, navigateTo }) => {
    const numbers = Array.from({ length: 120 }, (_, index) => String(index).padStart(3, "0"));
    for (const number of numbers) {
      sandbox.writeFile(`.pathrule/memories/note-${number}.md`, `# Note ${number}\nAbout parcels.\n`);
      sandbox.writeFile(`.pathrule/memories/part-${number}.md`, `---\npath: /parts/p${number}/src\n---\nText\n`);
    }
    await navigateTo("/");
    const listedTitles = await getItemTitles(page, "#own");
    for (let pageIndex = 0; pageIndex < 3; pageIndex++) {
      await clickAndWait(page, "Next");
      listedTitles.push(...(await getItemTitles(page, "#own")));
    }
    assert.deepEqual(
      listedTitles,
      numbers.map((number) => `Note ${number}`),
    );

    await navigateTo("/?path=/parts");
    await clickAndWait(page, "70 more…");
    const names = await page.locator(".tree .name").allInnerTexts();
    assert.deepEqual(
      [...names.slice(0, 6), ...names.slice(-2)],
      ["/", "parts", "50 more…", "p050", "src", "p051", "p099", "20 more…"],
    );
    await saveScreenshot(page, "map wide");

    await navigateTo("/search?q=parcels");
    const firstPageTitles = await getItemTitles(page, "main");
    await clickAndWait(page, "Next");
    assert.equal(new Set([...firstPageTitles, ...(await getItemTitles(page, "main"))]).size, 60);
  },
  { empty: true },
);

testConsole("search and reading work from the keyboard", async ({ page }) => {
  await page.keyboard.press("/");
  await page.keyboard.type("refunded twice");
  await page.keyboard.press("Enter");
  await page.waitForURL(/search/);
  await page.keyboard.press("Tab");
  await assertContainsText(page.locator(":focus"), "Skip to the content");
  await page.keyboard.press("Enter");
  for (let tabIndex = 0; tabIndex < 5; tabIndex++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.waitForURL(/item\?id=refund-retries/);
  await assertContainsText(page, "The payment provider times out");
});

testConsole(
  "the preview for a path or prompt shows the hook's context and the match reason",
  async ({ sandbox, page }) => {
    await clickAndWait(page, "Try");
    await page.getByLabel("Path that it reads").fill("web/src/cart.ts");
    await clickAndWait(page.locator("main"), "Try");
    const readEvent = { tool_name: "Read", tool_input: { file_path: `${sandbox.repo}/web/src/cart.ts` } };
    const deliveredContext = JSON.parse(sandbox.runHook("one", "pre-tool-use", "PreToolUse", readEvent))
      .hookSpecificOutput.additionalContext;
    assert.equal(await page.locator("#delivered-context pre").textContent(), deliveredContext);
    await assertContainsText(page.locator("#delivered-context"), `${[...deliveredContext].length} of 4,000 characters`);

    await page.getByLabel("Path that it reads").fill("");
    await page.getByLabel("Prompt").fill("a customer was refunded twice after a retry");
    await clickAndWait(page.locator("main"), "Try");
    await assertContainsText(page.locator("#why li", { hasText: "idempotency key" }), "It matches the prompt");
  },
);

testConsole("the preview omits rules that the client loads natively", async ({ sandbox, page, navigateTo }) => {
  sandbox.writeFile(".cursor/rules/tabs.mdc", "---\nalwaysApply: true\n---\nIndent with tabs.\n");
  await navigateTo("/try");
  await assertContainsText(page.locator("#delivered-context"), "Indent with tabs.");
  await clickAndWait(page, "Cursor");
  assert.doesNotMatch(await page.locator("#delivered-context").innerText(), /Indent with tabs/);

  await navigateTo("/item?id=.cursor/rules/tabs.mdc");
  await assertContainsText(page, "It is changed in that file");
  assert.equal(await page.getByRole("link", { name: "Edit" }).count(), 0);
});
