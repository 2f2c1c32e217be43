// Helpers for testing a real `pathrule serve`, whose first owner is created in Chromium.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Sandbox, getBinaryPath } from "../browser/sandbox.mjs";
import { browser, clickAndWait } from "../console/helpers.mjs";

export const PASSWORD = "correct horse battery";
export const OWNER_EMAIL = "owner@example.com";

/** Defines a test. `testBody` receives a sandbox, the server's URL, the owner's page, and `newPage` for a signed-out page. */
export function testWithTeamServer(name, testBody) {
  test(name, { timeout: 150_000 }, async (t) => {
    const sandbox = new Sandbox();
    t.after(() => sandbox.close());
    const link = await sandbox.startServer(
      getBinaryPath("pathrule"),
      ["serve", "--listen", "127.0.0.1:0"],
      /http:\S+\/join\/\S+(?=\n)/,
    );
    const errors = [];
    const newPage = async () => {
      const page = await browser.newPage();
      t.after(() => page.close());
      page.on("pageerror", (error) => errors.push(error.message));
      page.on("console", (message) => {
        if (/Content.Security.Policy/i.test(message.text())) errors.push(message.text());
      });
      return page.on("dialog", (dialog) => dialog.accept());
    };
    const owner = await newPage();
    await owner.goto(link);
    await submitForm(
      owner,
      { "Your name": "Owner", Email: OWNER_EMAIL, Password: PASSWORD, "Workspace name": "Shop" },
      "Create",
    );
    await testBody({ t, sandbox, url: new URL(link).origin, owner, newPage });
    assert.deepEqual(errors, []);
  });
}

/** Fills `fields`, which maps labels to values, and clicks `button`. */
export async function submitForm(page, fields, button) {
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label).fill(text);
  await clickAndWait(page, button);
}

/** Creates a token with every scope on the Tokens page. */
export async function createToken(page, name) {
  await page.goto(new URL("/tokens", page.url()).href);
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await submitForm(page, { Name: name }, "Make token");
  return page.locator("#secret").inputValue();
}

/** Serves `handler` on a loopback port until the test ends, and returns its URL. */
export async function startHttpServer(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Resolves to the first match of `pattern` in `stream`. Rejects if the stream ends without a match. */
export function waitForOutput(stream, pattern) {
  const { promise, resolve, reject } = Promise.withResolvers();
  let output = "";
  stream.on("data", (chunk) => {
    output += chunk;
    const match = output.match(pattern);
    if (match) resolve(match[0]);
  });
  stream.on("end", () => reject(new Error(`the stream ended without a match for ${pattern}:\n${output}`)));
  return promise;
}
