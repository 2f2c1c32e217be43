// Finds the Pathrule workspaces that are open in this window.

import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";

const CONFIG_PATH = ".pathrule/config.toml";

/** Returns the nearest workspace root among `targetPath` and its ancestors, without leaving its git repository. */
export function findWorkspaceRoot(targetPath: string): string | undefined {
  if (existsSync(path.join(targetPath, CONFIG_PATH))) return targetPath;
  const parent = path.dirname(targetPath);
  if (parent === targetPath || existsSync(path.join(targetPath, ".git"))) return undefined;
  return findWorkspaceRoot(parent);
}

/** Returns the paths of VS Code's workspace folders. */
export function getOpenDirectories(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
}

/** Returns the workspace roots that contain the open directories, followed by the roots nested in them. */
export async function findAllWorkspaceRoots(): Promise<string[]> {
  const configFiles = await vscode.workspace.findFiles(`**/${CONFIG_PATH}`, "**/node_modules/**");
  const roots = [...getOpenDirectories(), ...configFiles.map((config) => config.fsPath)].map(findWorkspaceRoot);
  return [...new Set(roots.filter((root) => root !== undefined))];
}

/** Returns the active editor's file if it is in an open directory, because workspace trust covers only those. */
export function getActiveFile(): string | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri?.scheme === "file" && vscode.workspace.getWorkspaceFolder(uri) ? uri.fsPath : undefined;
}
