// The page that `cg draw` writes, in a browser. CG_PAGE is that of a model with four layers, each with a norm.

import assert from "node:assert/strict";
import { it } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

void it("opens groups, searches, pans and zooms, with no network", async () => {
  const browser = await chromium.launch({ executablePath: process.env.CG_CHROMIUM });
  try {
    const page = await browser.newPage({ offline: true });
    const faults: Error[] = [];
    page.on("pageerror", (fault) => faults.push(fault));
    await page.goto(pathToFileURL(String(process.env.CG_PAGE)).href);
    const first = async () => (await page.locator(".node").first().boundingBox()) ?? assert.fail("no node is shown");

    await page.locator(".group", { hasText: "layers.0 to 3: 4 alike" }).click();
    await page.locator(".group", { hasText: "layers.1 to 3: 3 alike" }).waitFor();
    await page.getByLabel("Search").fill("layers.2.norm");
    assert.match(await page.getByRole("status").innerText(), /^1 of/);
    assert.equal(await page.locator(".found").first().getAttribute("data-module"), "layers.2.norm");

    const before = await first();
    await page.mouse.move(20, 300);
    await page.mouse.down();
    await page.mouse.move(120, 300, { steps: 4 });
    await page.mouse.up();
    assert.equal(Math.round((await first()).x - before.x), 100);
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -200);
    await page.waitForFunction(() => !document.querySelector("main svg")?.getAttribute("style")?.includes("scale(1)"));
    assert.ok((await first()).width > before.width);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
});
