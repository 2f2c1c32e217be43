// The side bar view, which lists the items that apply to the active file.

import * as path from "node:path";
import * as vscode from "vscode";
import { Cli, getErrorMessage } from "./cli";
import { getActiveFile, getOpenDirectories, findWorkspaceRoot } from "./roots";

/** An item in the output of `pathrule list --json`. */
export interface Item {
  id: string;
  kind: "rule" | "memory" | "skill";
  title: string;
  path: string;
  file: string;
  enforcement: "strict" | "confirm" | "advisory";
  stale?: unknown;
}

const ITEM_GROUPS = [
  { kind: "rule", heading: "Rules", icon: "law" },
  { kind: "memory", heading: "Memories", icon: "note" },
  { kind: "skill", heading: "Skills", icon: "tools" },
];

class TreeNode extends vscode.TreeItem {
  children: TreeNode[] = [];
}

/** Returns the items of the workspace at `root` that apply to `targetPath`. */
export async function listItemsAtPath(cli: Cli, root: string, targetPath: string): Promise<Item[]> {
  return (await cli.runJson<{ items: Item[] }>(root, ["list", `--path=${targetPath}`])).items;
}

/** The tree view of applicable items, grouped by kind. */
export class ItemsView implements vscode.TreeDataProvider<TreeNode>, vscode.Disposable {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changeEmitter.event;
  private readonly view = vscode.window.createTreeView("pathrule.applies", { treeDataProvider: this });
  private groups: TreeNode[] = [];
  private latestRequestId = 0;

  constructor(private readonly cli: Cli) {
    this.view.onDidChangeVisibility(() => this.refreshItems());
  }

  /** Reloads the items for the active file, unless the view is hidden. */
  async refreshItems(): Promise<void> {
    if (!this.view.visible) return;
    const requestId = ++this.latestRequestId;
    const targetPath = getActiveFile() ?? getOpenDirectories()[0];
    const root = targetPath && findWorkspaceRoot(targetPath);
    let groups: TreeNode[] = [];
    let message: string | undefined;
    if (targetPath && root) {
      try {
        groups = groupItemsByKind(await listItemsAtPath(this.cli, root, targetPath), root);
        if (groups.length === 0) message = "Nothing applies here.";
      } catch (error) {
        message = getErrorMessage(error);
      }
    }
    // Discards the response if a newer request has started.
    if (requestId !== this.latestRequestId) return;
    this.groups = groups;
    this.view.message = message;
    this.view.description = targetPath && root && (path.relative(root, targetPath) || "/");
    this.changeEmitter.fire();
  }

  getChildren(node?: TreeNode): TreeNode[] {
    return node?.children ?? this.groups;
  }

  getTreeItem(node: TreeNode): TreeNode {
    return node;
  }

  dispose(): void {
    this.view.dispose();
    this.changeEmitter.dispose();
  }
}

function groupItemsByKind(items: Item[], root: string): TreeNode[] {
  const groups: TreeNode[] = [];
  for (const { kind, heading, icon } of ITEM_GROUPS) {
    const group = new TreeNode(heading, vscode.TreeItemCollapsibleState.Expanded);
    group.children = items.filter((item) => item.kind === kind).map((item) => createItemNode(item, root, icon));
    group.description = String(group.children.length);
    if (group.children.length > 0) groups.push(group);
  }
  return groups;
}

function createItemNode(item: Item, root: string, icon: string): TreeNode {
  const node = new TreeNode(item.title);
  const isEnforced = item.enforcement !== "advisory";
  const labels: string[] = [];
  if (isEnforced) labels.push(item.enforcement);
  if (item.stale) labels.push("stale");
  if (item.path) labels.push(item.path);
  node.description = labels.join(" · ");
  node.tooltip = `${item.id}\n${item.file}`;
  // A screen reader would otherwise announce only the tooltip.
  node.accessibilityInformation = { label: `${item.title}, ${node.description}` };
  node.iconPath = new vscode.ThemeIcon(isEnforced ? "lock" : icon);
  node.command = { command: "vscode.open", title: "Open", arguments: [vscode.Uri.file(path.resolve(root, item.file))] };
  return node;
}
