// Shows `cg run` and `cg test` in a terminal. A task would expand any `${…}` in a file's or a test's name.

import { type ChildProcess, spawn } from "node:child_process";
import * as path from "node:path";
import * as vscode from "vscode";

import { findBinary } from "./binary";
import { withValues } from "./values";

const CTRL_C = "\x03";

export class Runner implements vscode.Disposable {
  private terminal?: vscode.Terminal;

  /** Takes the place of the run before, and stops it if it is still going. */
  async run(command: "run" | "test", file: string, options: string[] = []): Promise<void> {
    const binary = await findBinary();
    if (!binary) return;
    void withValues((summary) => {
      const previous = this.terminal;
      const args = [command, `.${path.sep}${path.basename(file)}`, ...options, ...summary];
      const pty = new Job(binary, args, path.dirname(file));
      this.terminal = vscode.window.createTerminal({ name: `cg ${command}`, pty, isTransient: true });
      this.terminal.show(true);
      previous?.dispose();
      return new Promise((resolve) => pty.onDidEnd(resolve));
    });
  }

  dispose(): void {
    this.terminal?.dispose();
  }
}

/** A process whose output stays on show after it has ended. */
class Job implements vscode.Pseudoterminal {
  private readonly output = new vscode.EventEmitter<string>();
  readonly onDidWrite = this.output.event;
  private readonly end = new vscode.EventEmitter<undefined>();
  readonly onDidEnd = this.end.event;
  private child?: ChildProcess;

  constructor(
    private readonly binary: string,
    private readonly args: string[],
    private readonly cwd: string,
  ) {}

  open(): void {
    const child = spawn(this.binary, this.args, { cwd: this.cwd, stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", this.write);
    child.on("error", (error) => {
      this.write(`${error.message}\n`);
    });
    child.on("close", (status, signal) => {
      this.write(signal ? `\n[stopped by ${signal}]\n` : `\n[exit status ${String(status)}]\n`);
      this.end.fire(undefined);
    });
    this.child = child;
  }

  handleInput(keys: string): void {
    if (keys.includes(CTRL_C)) this.child?.kill("SIGINT");
  }

  close(): void {
    this.child?.kill("SIGKILL");
  }

  private readonly write = (text: string): void => {
    this.output.fire(text.replaceAll("\n", "\r\n"));
  };
}
