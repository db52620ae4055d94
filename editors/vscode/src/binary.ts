// Finds the `cg` binary.

import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import which from "which";

const DEFAULT = "cg";

/** Where cargo, pip and a project's own environment put it. An editor that a desktop starts may lack them on its PATH. */
function usualPlaces(): string[] {
  const cargo = process.env["CARGO_HOME"] ?? path.join(homedir(), ".cargo");
  const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
  const scripts = process.platform === "win32" ? "Scripts" : "bin";
  const environments = folders.map((folder) => path.join(folder.uri.fsPath, ".venv", scripts));
  return [path.join(cargo, "bin"), path.join(homedir(), ".local", "bin"), ...environments];
}

function setting(): string {
  return vscode.workspace.getConfiguration("cg").get<string>("path") || DEFAULT;
}

export async function lookForBinary(): Promise<string | undefined> {
  const name = setting().replace(/^~(?=[\\/])/, homedir);
  const places = [process.env["PATH"] ?? "", ...(name === DEFAULT ? usualPlaces() : [])];
  return (await which(name, { nothrow: true, path: places.join(path.delimiter) })) ?? undefined;
}

/** The binary's path. Where there is none, the user is told how to mend that. */
export async function findBinary(): Promise<string | undefined> {
  const found = await lookForBinary();
  if (found === undefined) void reportMissing(setting());
  return found;
}

async function reportMissing(name: string): Promise<void> {
  const searched = name === DEFAULT ? ` on the PATH, or in ${usualPlaces().join(", ")}` : "";
  const choice = await vscode.window.showErrorMessage(
    `Cannot find the program "${name}"${searched}. Install it with "cargo install --locked --path repl" in cg's ` +
      `repository, or set cg.path to its absolute path.`,
    "Open Settings",
    "Try Again",
  );
  if (choice === "Open Settings") await vscode.commands.executeCommand("workbench.action.openSettings", "cg.path");
  if (choice === "Try Again") await vscode.commands.executeCommand("cg.restartServer");
}
