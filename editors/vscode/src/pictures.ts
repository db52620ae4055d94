// Pictures of graphs, from `cg draw`, in panels beside the source.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

import { findBinary } from "./binary";

const BESIDE = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };

export class Pictures implements vscode.Disposable {
  private readonly open = new Set<Picture>();

  async show(file: string, graph: string): Promise<void> {
    const binary = await findBinary();
    if (!binary) return;
    const picture = [...this.open].find((open) => open.file === file && open.graph === graph) ?? this.add(file, graph);
    picture.panel.reveal(picture.panel.viewColumn ?? BESIDE.viewColumn, true);
    await picture.redraw(binary);
  }

  async refresh(): Promise<void> {
    const binary = this.open.size > 0 && (await findBinary());
    if (binary) await Promise.all([...this.open].map((picture) => picture.redraw(binary)));
  }

  dispose(): void {
    for (const picture of this.open) picture.panel.dispose();
  }

  private add(file: string, graph: string): Picture {
    const picture = new Picture(file, graph);
    picture.panel.onDidDispose(() => this.open.delete(picture));
    this.open.add(picture);
    return picture;
  }
}

class Picture {
  readonly panel: vscode.WebviewPanel;
  /** Aborted once its result is no longer wanted. */
  private drawing?: AbortController;
  /** Stays on show while the file cannot be drawn. */
  private drawn?: string;

  constructor(
    readonly file: string,
    readonly graph: string,
  ) {
    const options = { enableScripts: true, localResourceRoots: [] };
    this.panel = vscode.window.createWebviewPanel("cg.picture", `Graph ${graph}`, BESIDE, options);
    this.panel.onDidDispose(() => this.drawing?.abort());
    this.panel.webview.onDidReceiveMessage(({ line }: { line: number }) => this.goTo(line));
  }

  private async goTo(line: number): Promise<void> {
    const shown = vscode.window.visibleTextEditors.find((editor) => editor.document.uri.fsPath === this.file);
    const selection = new vscode.Range(line - 1, 0, line - 1, 0);
    const viewColumn = shown?.viewColumn ?? vscode.ViewColumn.One;
    await vscode.window.showTextDocument(vscode.Uri.file(this.file), { selection, viewColumn });
  }

  async redraw(binary: string): Promise<void> {
    this.drawing?.abort();
    const { signal } = (this.drawing = new AbortController());
    const folder = await mkdtemp(path.join(tmpdir(), "cg-"));
    try {
      const output = path.join(folder, "graph.html");
      const failure = await failureOf(binary, ["draw", this.file, `--graph=${this.graph}`, "-o", output], signal);
      // A graph with a mismatch is both drawn and reported.
      const drawn = existsSync(output) ? await readFile(output, "utf8") : this.drawn;
      if (signal.aborted) return;
      this.drawn = drawn;
      this.panel.webview.html = (drawn ?? "<!DOCTYPE html>") + (failure ? banner(failure) : "");
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
}

/** Runs the binary to its end, and gives what it said if it failed. */
function failureOf(binary: string, args: string[], signal: AbortSignal): Promise<string | undefined> {
  return new Promise((resolve) => {
    execFile(binary, args, { signal, maxBuffer: Infinity }, (error, _, stderr) => {
      resolve(error ? stderr || error.message : undefined);
    });
  });
}

function banner(failure: string): string {
  const place = "position: fixed; bottom: 0; left: 0; right: 0; max-height: 30%; overflow: auto; margin: 0";
  return `<pre style="${place}; color: #cf222e; background: #ffebe9">${escapeHtml(failure)}</pre>`;
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${String(character.charCodeAt(0))};`);
}
