// `cg` reads the disk, so every source that a run might import is saved first.

import * as vscode from "vscode";

/** Whether all of them could be saved. */
export async function saveSources(): Promise<boolean> {
  const edited = vscode.workspace.textDocuments.filter(
    (document) => document.languageId === "cg" && document.isDirty && !document.isUntitled,
  );
  return (await Promise.all(edited.map((document) => document.save()))).every(Boolean);
}
