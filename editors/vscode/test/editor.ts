// The installed extension at work. tests/interop/test_vscode.py starts the editor and runs this against it.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import * as path from "node:path";
import { after, afterEach, before, describe, it } from "node:test";

import { Workbench } from "./workbench";

const SQUIGGLE = ".squiggly-error";
const TERMINAL = ".xterm-rows";
/** How long to wait for a menu before asking for it again. */
const MENU_MS = 20_000;

function given(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set`);
}

const inFolder = (...names: string[]) => path.join(given("FOLDER"), ...names);

void describe("the extension", () => {
  let code: Workbench;
  const lens = (title: string) => code.find(".codelens-decoration a", title);

  before(async () => {
    code = await Workbench.launch(given("CHROMIUM"), given("WORKBENCH"));
  });
  afterEach(async (test) => {
    await code.page.screenshot({ path: path.join(given("SCREENSHOTS"), `${test.name}.png`) });
  });
  after(() => code.close());

  void it("says what to do about a missing binary, and starts once the setting is mended", async () => {
    await code.open("model.cg");
    await code.see(".notification-toast", /Cannot find the program "no-such-cg".*cg\.path/);
    await code.until(code.find(SQUIGGLE), async () => {
      await writeFile(inFolder(".vscode", "settings.json"), JSON.stringify({ "cg.path": given("CG") }));
    });
    await code.press("Escape");
  });

  void it("shows hints and a hover", async () => {
    await code.open("model.cg");
    await code.see(".view-line", /let\spixels:\sf32\[B,\s784\]\s=/);
    await code.hover("reshape", /reshape\(.*f32\[B,\s784\]/s);
  });

  void it("underlines a mismatch and explains it", async () => {
    await code.open("model.cg");
    await code.see(SQUIGGLE);
    await code.hover("out", "128 is not 784");
  });

  void it("applies a quick fix", async () => {
    await code.open("typo.cg");
    await code.see(SQUIGGLE);
    await code.until(code.find(".view-line", "softmax("), async () => {
      await code.press("Escape");
      await code.word("sofmax").click();
      await code.press("Control+.");
      await code.find(".action-widget .monaco-list-row.focused", "softmax").waitFor({ timeout: MENU_MS });
      await code.press("Enter");
    });
    await code.seeNo(SQUIGGLE);
    await code.press("Control+s");
  });

  void it("notices a checkpoint that is spoilt on disk", async () => {
    await code.open("checkpoint.cg");
    await code.see(".view-line", /let\sweights:\sf32\[2,\s3\]/);
    await code.seeNo(SQUIGGLE);
    await code.until(code.find(SQUIGGLE), () => writeFile(inFolder("weights.npy"), "no array"));
  });

  void it("runs a file from its lens", async () => {
    await code.open("script.cg");
    await code.until(code.find(TERMINAL, /4242.*exit\sstatus\s0/), () => lens("Run file").click());
  });

  void it("runs just the test under a lens, whatever its name holds", async () => {
    await code.open("script.cg");
    await code.until(code.find(TERMINAL, /1\spassed.*exit\sstatus\s0/), () => lens("Run test").click());
  });

  void it("shows what each let held, until an edit makes that stale", async () => {
    await code.open("values.cg");
    const scaled = code.find(".view-line", /let\sscaled.*8\sNaN.*first\sNaN/);
    await code.until(scaled, () => lens("Run file").click());
    await code.see(".squiggly-warning");
    await code.hover("samples", /histogram/);
    await code.page.screenshot({ path: path.join(given("SCREENSHOTS"), "values.png") });
    await code.press("Escape");
    await code.word("std").click();
    await code.press("End");
    await code.page.keyboard.insertText(" + 1e-6");
    await code.seeNo(".view-line", /first\sNaN/);
    await code.see(".view-line", /let\ssamples.*mean/);
    await code.press(...Array<string>(" + 1e-6".length).fill("Backspace"), "Control+s");
    await scaled.waitFor();
  });

  void it("lists the tests in the explorer, and runs them", async () => {
    const row = (label: RegExp) => code.page.locator(".test-explorer").getByRole("treeitem", { name: label }).first();
    await code.page.getByRole("tab", { name: /^Testing/ }).click();
    await code.until(row(/values\.cg \(Failed/), () => code.press("Control+;", "a"));
    await code.until(row(/has a mean of zero \(Passed/), () => row(/values\.cg/).locator(".collapsed").click());
    await row(/is finite \(Failed/).waitFor();
    await code.page.getByRole("tab", { name: /^Explorer/ }).click();
  });

  void it("sends a line, then a selection as one entry, to the REPL", async () => {
    await code.open("session.cg");
    await code.press("Control+Home", "Shift+Enter");
    await code.see(TERMINAL, /cg>\slet\sx\s=.*cg>/);
    await code.open("session.cg");
    await code.press("Control+Shift+End", "Shift+Enter");
    await code.see(TERMINAL, "7007");
  });

  void it("draws a graph, again when its file is saved, and goes to a node's line", async () => {
    await code.open("picture.cg");
    const panel = code.page.frameLocator("iframe.webview").frameLocator("#active-frame");
    const node = (text: string) => panel.locator(".node", { hasText: text });
    await code.until(node("tanh"), () => lens("Draw graph").click());

    await code.word("tanh").click();
    await code.press("Control+d");
    await code.page.keyboard.insertText("sigmoid");
    await code.press("Control+s");
    await node("sigmoid").waitFor();

    const line = await node("sigmoid").getAttribute("data-line");
    await code.press("Control+End");
    await node("sigmoid").click();
    await code.see(".statusbar", `Ln ${String(line)}, Col 1`);
  });
});
