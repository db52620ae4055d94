// The Test Explorer. `cg test --list` finds the tests, and each runs in a process of its own.

import { execFile } from "node:child_process";
import * as path from "node:path";
import * as vscode from "vscode";

import { findBinary, lookForBinary } from "./binary";
import { saveSources } from "./saving";
import { withValues } from "./values";

const SOURCES = "**/*.cg";

interface Ended {
  hasPassed: boolean;
  output: string;
  errors: string;
}

function cgTest(binary: string, file: string, options: string[], signal?: AbortSignal): Promise<Ended> {
  const args = ["test", `.${path.sep}${path.basename(file)}`, ...options];
  return new Promise((resolve) => {
    const settings = { cwd: path.dirname(file), signal, maxBuffer: Infinity };
    const child = execFile(binary, args, settings, (failure, output, errors) => {
      resolve({ hasPassed: !failure, output, errors: errors || (failure?.message ?? "") });
    });
    child.stdin?.end();
  });
}

export class Tests implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("cg", "cg");
  private readonly watcher = vscode.workspace.createFileSystemWatcher(SOURCES);

  constructor() {
    this.controller.resolveHandler = this.controller.refreshHandler = () => this.findAll();
    this.controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, this.run, true);
    this.watcher.onDidCreate(this.find);
    this.watcher.onDidChange(this.find);
    this.watcher.onDidDelete((uri) => {
      this.controller.items.delete(uri.toString());
    });
  }

  dispose(): void {
    this.watcher.dispose();
    this.controller.dispose();
  }

  async findAll(): Promise<void> {
    for (const uri of await vscode.workspace.findFiles(SOURCES)) await this.find(uri);
  }

  private readonly find = async (uri: vscode.Uri): Promise<void> => {
    const binary = await lookForBinary();
    if (!binary) return;
    const { output } = await cgTest(binary, uri.fsPath, ["--list"]);
    const rows = output.split("\n").filter(Boolean);
    const tests = rows.map((row) => {
      const { name, line } = JSON.parse(row) as { name: string; line: number };
      const test = this.controller.createTestItem(name, name, uri);
      test.range = new vscode.Range(line - 1, 0, line - 1, 0);
      return test;
    });
    const id = uri.toString();
    const file = this.controller.items.get(id) ?? this.controller.createTestItem(id, vscode.workspace.asRelativePath(uri), uri);
    file.children.replace([...new Map(tests.map((test) => [test.id, test])).values()]);
    if (tests.length > 0) this.controller.items.add(file);
    else this.controller.items.delete(id);
  };

  private readonly run = async (request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> => {
    const leaves = (item: vscode.TestItem): vscode.TestItem[] => {
      if (request.exclude?.includes(item)) return [];
      return item.parent ? [item] : [...item.children].flatMap(([, child]) => leaves(child));
    };
    const tests = (request.include ?? [...this.controller.items].map(([, file]) => file)).flatMap(leaves);
    const [run, stop] = [this.controller.createTestRun(request), new AbortController()];
    token.onCancellationRequested(() => {
      stop.abort();
    });
    const binary = (await saveSources()) ? await findBinary() : undefined;
    for (const test of tests) {
      const file = test.uri?.fsPath;
      if (!binary || !file || stop.signal.aborted) break;
      run.started(test);
      const start = Date.now();
      const ended = await withValues((options) => cgTest(binary, file, [`--name=${test.id}`, ...options], stop.signal));
      run.appendOutput((ended.output + ended.errors).replaceAll("\n", "\r\n"), undefined, test);
      if (token.isCancellationRequested) run.skipped(test);
      else if (ended.hasPassed) run.passed(test, Date.now() - start);
      else run.failed(test, new vscode.TestMessage(ended.errors), Date.now() - start);
    }
    run.end();
  };
}
