// Tests the console pages on a team server, and the team-only pages.

import assert from "node:assert/strict";
import { getBinaryPath } from "../browser/sandbox.mjs";
import { createToken, submitForm, testWithTeamServer } from "../team/helpers.mjs";
import { MARKUP, clickAndWait, assertContainsText, assertPageLayouts } from "./helpers.mjs";

testWithTeamServer("team pages create an item and render at a narrow width", async ({ url, owner: page }) => {
  const navigateTo = (path) => page.goto(url + path);
  await navigateTo("/w/shop/new?kind=rule");
  await page.getByLabel("Forbidden commands").fill("npm publish");
  await page.getByLabel("A command").fill("npm publish");
  await page.getByText("This would be denied").waitFor();
  await submitForm(page, { Title: MARKUP, "Text Markdown": MARKUP }, "Save");
  await assertContainsText(page.locator("h1"), MARKUP);
  const item = page.url().slice(url.length);
  await clickAndWait(page, "Review");
  assert.equal(await page.getByRole("link", { name: "Stale" }).count(), 0);
  await clickAndWait(page, "Members");
  await submitForm(page, { "Email to invite": "editor@example.com" }, "Invite");
  await createToken(page, MARKUP);

  const pages = { "team home": "/", "team tokens": "/tokens", "team map": "/w/shop", "team item": item };
  for (const name of ["members", "try", "review", "activity", "history", "trash"])
    pages[`team ${name}`] = `/w/shop/${name}`;
  await page.setViewportSize({ width: 360, height: 740 });
  await assertPageLayouts({ page, navigateTo }, pages, "narrow");
});

testWithTeamServer("a linked checkout's console writes a team item", async ({ sandbox, url, owner, newPage }) => {
  sandbox.runPathrule(["login", url, "--with-token"], await createToken(owner, "Laptop"));
  sandbox.runPathrule(["link", "shop"]);
  const page = await newPage();
  await page.goto(await sandbox.startServer(getBinaryPath("pathrule"), ["ui", "--no-open"], /http:\S+(?=\n)/));
  await clickAndWait(page, "New item");
  await page.getByLabel("Store it").selectOption("team");
  await submitForm(page, { Title: "We ship on Tuesdays" }, "Save");
  await clickAndWait(page, "Its history");
  await assertContainsText(page.locator(".diff"), "We ship on Tuesdays");
  await owner.goto(`${url}/w/shop`);
  await assertContainsText(owner, "We ship on Tuesdays");
});
