// Publishes the findings of `pathrule check` as diagnostics.

import * as path from "node:path";
import * as vscode from "vscode";
import { Cli } from "./cli";

interface Finding {
  file: string;
  line: number;
  rule: string | null;
  message: string;
  hint: string;
  severity: "error" | "warning";
}

/** Owns the diagnostic collection, and runs checks sequentially. */
export class DiagnosticsProvider implements vscode.Disposable {
  private readonly collection = vscode.languages.createDiagnosticCollection("pathrule");
  private queueTail = Promise.resolve();
  private latestRequestId = 0;

  constructor(private readonly cli: Cli) {}

  /** Replaces all diagnostics with those of `roots`. Skips the check if a newer call is queued before it starts. */
  checkWorkspaces(roots: string[]): Promise<void> {
    const requestId = ++this.latestRequestId;
    return this.enqueueTask(async () => {
      if (requestId !== this.latestRequestId) return;
      const results = await Promise.allSettled(roots.map((root) => this.runCheck(root, [])));
      this.collection.clear();
      this.collection.set(results.flatMap((result) => (result.status === "fulfilled" ? result.value : [])));
      for (const result of results) if (result.status === "rejected") throw result.reason;
    });
  }

  /** Replaces the diagnostics of `files` only, so that a save does not scan the whole repository. */
  checkFiles(root: string, files: string[]): Promise<void> {
    return this.enqueueTask(async () => {
      const entries = await this.runCheck(root, files);
      for (const file of files) this.collection.delete(vscode.Uri.file(file));
      this.collection.set(entries.filter(([uri]) => files.includes(uri.fsPath)));
    });
  }

  private enqueueTask(task: () => Promise<void>): Promise<void> {
    return (this.queueTail = this.queueTail.then(task, task));
  }

  private async runCheck(root: string, files: string[]): Promise<[vscode.Uri, vscode.Diagnostic[]][]> {
    const { findings } = await this.cli.runJson<{ findings: Finding[] }>(root, ["check", ...files]);
    return findings.map((finding) => [vscode.Uri.file(path.resolve(root, finding.file)), [createDiagnostic(finding)]]);
  }

  dispose(): void {
    this.collection.dispose();
  }
}

function createDiagnostic({ line, rule, message, hint, severity }: Finding): vscode.Diagnostic {
  const wholeLine = new vscode.Range(Math.max(line - 1, 0), 0, Math.max(line - 1, 0), 2 ** 30);
  const level = severity === "error" ? vscode.DiagnosticSeverity.Error : vscode.DiagnosticSeverity.Warning;
  // For a violation, the hint is the rule's title.
  const result = new vscode.Diagnostic(wholeLine, rule ? `${hint}: ${message}` : `${message}; ${hint}`, level);
  result.source = "Pathrule";
  result.code = rule ?? undefined;
  return result;
}
