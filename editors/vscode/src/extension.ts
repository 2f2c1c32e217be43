// Connects the side bar, the diagnostics, the commands and the MCP server to the editor's events.

import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { Cli, getErrorMessage } from "./cli";
import { addItem, installHooks, openConsole } from "./commands";
import { DiagnosticsProvider } from "./findings";
import { ItemsView } from "./items_view";
import { McpProvider } from "./mcp";
import { findAllWorkspaceRoots, findWorkspaceRoot } from "./roots";

/** The delay that coalesces bursts of file changes, such as a branch switch. */
const DEBOUNCE_MS = 300;
/** Above this count, the whole workspace is checked, because the paths might exceed the command-line length limit. */
const MAX_FILE_ARGUMENTS = 50;

/** Registers the extension's views, commands and event handlers. Called by VS Code. */
export function activate(context: vscode.ExtensionContext): void {
  const cli = new Cli(context);
  const log = vscode.window.createOutputChannel("Pathrule");
  const itemsView = new ItemsView(cli);
  const diagnostics = new DiagnosticsProvider(cli);
  const workspacesChanged = new vscode.EventEmitter<void>();
  const { version } = context.extension.packageJSON as { version: string };

  const runInBackground = (task: Promise<unknown>) =>
    void task.catch((error) => log.appendLine(getErrorMessage(error)));
  const registerCommand = (name: string, handler: (argument: unknown) => Promise<unknown>) =>
    vscode.commands.registerCommand(name, (argument) =>
      handler(argument).catch((error) => void vscode.window.showErrorMessage(`Pathrule: ${getErrorMessage(error)}`)),
    );

  let roots: string[] = [];
  const refreshAll = () => Promise.all([itemsView.refreshItems(), diagnostics.checkWorkspaces(roots)]);
  let debounceTimer: NodeJS.Timeout | undefined;
  let changedFiles: Set<string> | "all" = new Set();
  const refreshChangedFiles = () => {
    const files = changedFiles;
    changedFiles = new Set();
    if (files === "all" || files.size > MAX_FILE_ARGUMENTS) return runInBackground(refreshAll());
    runInBackground(itemsView.refreshItems());
    for (const root of roots) {
      const filesInRoot = [...files].filter((file) => findWorkspaceRoot(file) === root && existsSync(file));
      if (filesInRoot.length > 0) runInBackground(diagnostics.checkFiles(root, filesInRoot));
    }
  };
  const scheduleRefresh = (file?: vscode.Uri) => {
    if (!file) changedFiles = "all";
    else if (changedFiles !== "all") changedFiles.add(file.fsPath);
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(refreshChangedFiles, DEBOUNCE_MS);
  };
  const reloadWorkspaces = async () => {
    roots = await findAllWorkspaceRoots();
    await vscode.commands.executeCommand("setContext", "pathrule.hasWorkspace", roots.length > 0);
    workspacesChanged.fire();
    scheduleRefresh();
    // Project hook configurations run `pathrule-hook` by name, so agents in the editor's terminals need it on PATH.
    context.environmentVariableCollection.append("PATH", path.delimiter + (await cli.getBinaryDirectory()));
  };
  const handleItemFileChange = (uri: vscode.Uri) => {
    if (/\.pathrule(\/config\.toml)?$/.test(uri.path)) runInBackground(reloadWorkspaces());
    else scheduleRefresh();
  };

  const itemWatcher = vscode.workspace.createFileSystemWatcher("**/{.pathrule,.pathrule/**}");
  context.subscriptions.push(
    log,
    itemsView,
    diagnostics,
    workspacesChanged,
    itemWatcher,
    { dispose: () => clearTimeout(debounceTimer) },
    itemWatcher.onDidCreate(handleItemFileChange),
    itemWatcher.onDidChange(handleItemFileChange),
    itemWatcher.onDidDelete(handleItemFileChange),
    vscode.window.onDidChangeActiveTextEditor(() => runInBackground(itemsView.refreshItems())),
    vscode.workspace.onDidChangeWorkspaceFolders(() => runInBackground(reloadWorkspaces())),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("pathrule")) runInBackground(reloadWorkspaces());
    }),
    vscode.workspace.onDidSaveTextDocument(({ uri }) => scheduleRefresh(uri)),
    vscode.workspace.onDidDeleteFiles(() => scheduleRefresh()),
    vscode.workspace.onDidRenameFiles(() => scheduleRefresh()),
    // An agent may have modified the file since the last full check.
    vscode.workspace.onDidOpenTextDocument(({ uri }) => {
      if (uri.scheme === "file") scheduleRefresh(uri);
    }),
    // An open file that an agent or git rewrote is reloaded without becoming dirty.
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme === "file" && !document.isDirty) scheduleRefresh(document.uri);
    }),
    vscode.lm.registerMcpServerDefinitionProvider("pathrule", new McpProvider(cli, version, workspacesChanged.event)),
    registerCommand("pathrule.addItem", (selectedResource) => addItem(cli, selectedResource)),
    registerCommand("pathrule.check", refreshAll),
    registerCommand("pathrule.installHooks", () =>
      installHooks(cli, log).finally(() => runInBackground(reloadWorkspaces())),
    ),
    registerCommand("pathrule.openConsole", () => openConsole(cli)),
  );
  runInBackground(reloadWorkspaces());
}
