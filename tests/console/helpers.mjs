// Helpers for testing `pathrule ui` in a sandbox. A page error or an external request fails the test.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launchBrowser } from "../browser/chromium.mjs";
import { Sandbox, getBinaryPath } from "../browser/sandbox.mjs";

export const MARKUP = `<img src=x onerror="alert(1)"><script>alert(2)</script> "&amp;`;

export let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/** Defines a test. `testBody` receives the sandbox, a page at the console's root, and `navigateTo` to load a path. */
export function testConsole(name, testBody, { empty = false, ...options } = {}) {
  test(name, async (context) => {
    const sandbox = new Sandbox({ empty });
    const browserContext = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    context.after(() => browserContext.close().then(() => sandbox.close()));
    const link = await sandbox.startServer(getBinaryPath("pathrule"), ["ui", "--no-open"], /http:\S+(?=\n)/);
    const page = await browserContext.newPage();
    page.setDefaultTimeout(15_000);
    const errors = collectPageErrors(page);
    await page.goto(link);
    await testBody({ sandbox, page, link, browser, navigateTo: (path) => page.goto(new URL(path, link).href) });
    assert.deepEqual(errors, []);
  });
}

function collectPageErrors(page) {
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => {
    if (/Content.Security.Policy/i.test(message.text())) errors.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1") errors.push(request.url());
  });
  page.on("dialog", (dialog) => {
    if (dialog.type() === "alert") errors.push(`an injected script called alert(): ${dialog.message()}`);
    return dialog.accept();
  });
  return errors;
}

/** Clicks the link or button called `name` in `container`, and waits for the next page to load. */
export async function clickAndWait(container, name) {
  const exactName = { name, exact: true };
  const control = container.getByRole("button", exactName).or(container.getByRole("link", exactName)).first();
  await Promise.all([control.page().waitForEvent("load"), control.click()]);
}

/** Asserts that `container`, a locator or a page's `main` element, contains `text`. */
export async function assertContainsText(container, text) {
  const actualText = await (container.goto ? container.locator("main") : container).innerText();
  assert(actualText.includes(text), `expected "${text}" in:\n${actualText}`);
}

/** Saves a screenshot as `name`.png in the directory `SCREENSHOTS`, if that variable is set. */
export async function saveScreenshot(page, name) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}

/** Loads each of `pages`, and asserts that it has no horizontal overflow, one heading and a label for every field. */
export async function assertPageLayouts({ page, navigateTo }, pages, variant) {
  for (const [name, path] of Object.entries(pages)) {
    assert.equal((await navigateTo(path)).status(), name === "missing" ? 404 : 200, name);
    const errors = await page.evaluate(() => ({
      overflows: document.documentElement.scrollWidth > innerWidth,
      headings: document.querySelectorAll("h1").length,
      unlabelled: [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
        .filter((field) => !field.labels.length && !field.ariaLabel)
        .map((field) => field.name),
    }));
    assert.deepEqual(errors, { overflows: false, headings: 1, unlabelled: [] }, name);
    await saveScreenshot(page, `${name} ${variant}`);
  }
}
