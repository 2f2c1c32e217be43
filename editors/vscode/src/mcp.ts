// Registers `pathrule mcp` as an MCP server for the editor's agents.

import * as vscode from "vscode";
import { Cli } from "./cli";
import { findAllWorkspaceRoots } from "./roots";

export class McpProvider implements vscode.McpServerDefinitionProvider {
  constructor(
    private readonly cli: Cli,
    private readonly version: string,
    readonly onDidChangeMcpServerDefinitions: vscode.Event<void>,
  ) {}

  /** Returns one server for all workspaces, since each tool takes a `cwd`, or none if there is no workspace. */
  async provideMcpServerDefinitions(): Promise<vscode.McpServerDefinition[]> {
    const [root] = await findAllWorkspaceRoots();
    if (!root) return [];
    const server = new vscode.McpStdioServerDefinition(
      "pathrule",
      await this.cli.getExecutablePath(),
      ["mcp"],
      {},
      this.version,
    );
    server.cwd = vscode.Uri.file(root);
    return [server];
  }
}
