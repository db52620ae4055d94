// The entry point: ties each command and event to the part that serves it.

import * as vscode from "vscode";

import { Pictures } from "./pictures";
import { Repl } from "./repl";
import { Runner } from "./runner";
import { saveSources } from "./saving";
import { Server } from "./server";
import { Tests } from "./tests";

/** A lens names its file by a string, a menu by a `Uri`, and the palette not at all. */
type Target = string | vscode.Uri | undefined;

const server = new Server();

export function activate(context: vscode.ExtensionContext): void {
  const [pictures, repl, runner, tests] = [new Pictures(), new Repl(), new Runner(), new Tests()];
  const { registerCommand } = vscode.commands;
  context.subscriptions.push(
    pictures,
    runner,
    tests,
    registerCommand("cg.run", (target: Target) => withSaved(target, (file) => runner.run("run", file))),
    registerCommand("cg.test", (target: Target, name?: string) =>
      withSaved(target, (file) => runner.run("test", file, name === undefined ? [] : [`--name=${name}`])),
    ),
    registerCommand("cg.draw", (target: Target, graph: string) =>
      withSaved(target, (file) => pictures.show(file, graph)),
    ),
    registerCommand("cg.sendToRepl", () => repl.send(vscode.window.activeTextEditor)),
    registerCommand("cg.restartServer", () => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("cg.path")) await Promise.all([server.restart(), tests.findAll()]);
    }),
    vscode.workspace.onDidSaveTextDocument(async (document) => {
      // Any picture may show a graph that this file defines.
      if (document.languageId === "cg") await pictures.refresh();
    }),
  );
  void server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}

async function withSaved(target: Target, action: (file: string) => Promise<void>): Promise<void> {
  let uri = typeof target === "string" ? vscode.Uri.parse(target) : target;
  uri ??= vscode.window.activeTextEditor?.document.uri;
  if (uri?.scheme === "untitled") uri = await vscode.workspace.save(uri);
  if (!uri) return;
  if (await saveSources()) await action(uri.fsPath);
}
