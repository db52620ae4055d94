// The values of a run: `cg` leaves a summary, which the server shows beside each `let`.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

/** Gives `run` the options for `cg`, and shows the values once it has ended. */
export async function withValues<T>(run: (options: string[]) => Promise<T>): Promise<T> {
  if (!vscode.workspace.getConfiguration("cg").get<boolean>("showValues")) return run([]);
  const folder = await mkdtemp(path.join(tmpdir(), "cg-"));
  try {
    const summary = path.join(folder, "summary.json");
    const outcome = await run([`--summary=${summary}`]);
    // The command is the server's, which may not be running.
    await vscode.commands.executeCommand("cg.showValues", summary).then(undefined, () => undefined);
    return outcome;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
