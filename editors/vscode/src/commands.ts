// The commands that prompt the user and then call the CLI.

import * as path from "node:path";
import * as vscode from "vscode";
import { Item, listItemsAtPath } from "./items_view";
import { Cli } from "./cli";
import { getActiveFile, getOpenDirectories, findWorkspaceRoot } from "./roots";

interface InstallResult {
  clients: string[];
  changes: { file: string; change: string }[];
  problems: { file: string; message: string; hint: string }[];
  next_steps: string[];
}

const KIND_OPTIONS: (vscode.QuickPickItem & { itemKind: Item["kind"] })[] = [
  { itemKind: "rule", label: "Rule", description: "What agents must do or avoid here" },
  { itemKind: "memory", label: "Memory", description: "A decision, a fact or a known pitfall" },
  { itemKind: "skill", label: "Skill", description: "Steps for a task, read when it comes up" },
];

function requireWorkspaceRoot(targetPath: string | undefined): string {
  const root = targetPath && findWorkspaceRoot(targetPath);
  if (!root)
    throw new Error('No Pathrule workspace contains the current path. Run "Pathrule: Install Hooks" to create one.');
  return root;
}

/** Prompts for a kind and a title, creates the item at `selectedResource` or the active file, and opens it. */
export async function addItem(cli: Cli, selectedResource: unknown): Promise<void> {
  const targetPath =
    selectedResource instanceof vscode.Uri
      ? selectedResource.fsPath
      : (getActiveFile() ?? getOpenDirectories()[0] ?? "");
  const root = requireWorkspaceRoot(targetPath);
  const heading = `Add at /${path.relative(root, targetPath).replaceAll(path.sep, "/")}`;
  const kind = await vscode.window.showQuickPick(KIND_OPTIONS, { title: heading });
  if (!kind) return;
  const prompt = `The ${kind.itemKind}, in one line. Its file opens next, for the details.`;
  const title = (await vscode.window.showInputBox({ title: heading, prompt, ignoreFocusOut: true }))?.trim();
  if (!title) return;
  const { id } = await cli.runJson<{ id: string }>(
    root,
    ["add", kind.itemKind, `--title=${title}`, `--path=${targetPath}`],
    title,
  );
  const item = (await listItemsAtPath(cli, root, targetPath)).find((item) => item.id === id);
  if (item) await vscode.window.showTextDocument(vscode.Uri.file(path.resolve(root, item.file)));
}

/** Prompts for a scope and clients, installs their hooks, and writes the changes to `log`. */
export async function installHooks(cli: Cli, log: vscode.OutputChannel): Promise<void> {
  const directories = getOpenDirectories();
  const directory =
    directories.length > 1 ? (await vscode.window.showWorkspaceFolderPick())?.uri.fsPath : directories[0];
  if (directories.length === 0) throw new Error("Cannot install hooks: no directory is open.");
  if (!directory) return;
  const scopes = [
    { label: "For me", description: "In your own settings, for every workspace", args: ["--user"] },
    { label: "For this project", description: "In files to commit; each user needs pathrule on PATH", args: [] },
  ];
  const scope = await vscode.window.showQuickPick(scopes, { title: "Install hooks" });
  if (!scope) return;
  const dryRun = await cli.runJson<InstallResult>(directory, ["install-hooks", "--dry-run", ...scope.args]);
  // VS Code runs Copilot's hooks; its own entry would only add the MCP server that this extension registers.
  const clientNames = new Set(["copilot", ...dryRun.clients.filter((name) => name !== "vscode")]);
  const clientOptions = [...clientNames].map((label) => ({ label, picked: true }));
  const clients = await vscode.window.showQuickPick(clientOptions, { title: "Install hooks for", canPickMany: true });
  if (!clients?.length) return;

  if (!findWorkspaceRoot(directory)) await cli.runJson(directory, ["init"]);
  const args = ["install-hooks", ...scope.args, ...clients.map((client) => `--client=${client.label}`)];
  const { changes, problems, next_steps: nextSteps } = await cli.runJson<InstallResult>(directory, args);
  for (const { change, file } of changes) log.appendLine(`${change} ${file}`);
  for (const { file, message, hint } of problems) log.appendLine(`error: ${file}: ${message}\nhint: ${hint}`);
  for (const step of nextSteps) log.appendLine(`Next step: ${step}`);
  if (problems.length + nextSteps.length > 0) log.show(true);
  if (problems.length > 0)
    throw new Error("Some hooks were not installed. See the Pathrule output channel for the errors.");
  void vscode.window.showInformationMessage(`Pathrule's hooks are installed. Files changed: ${changes.length}.`);
}

/** Runs `pathrule ui` in a terminal, which displays the URL and stops the server when closed. */
export async function openConsole(cli: Cli): Promise<void> {
  const cwd = requireWorkspaceRoot(getActiveFile() ?? getOpenDirectories()[0]);
  const options = {
    name: "Pathrule console",
    cwd,
    shellPath: await cli.getExecutablePath(),
    shellArgs: ["ui"],
    isTransient: true,
  };
  vscode.window.createTerminal(options).show(true);
}
