//! `pathrule tree`: prints the paths that have items as a tree.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::{ItemTreeNode, TreeQuery};
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{DIM, NAME, sanitize_terminal_text};

/// The arguments of `pathrule tree`.
#[derive(clap::Args)]
pub struct Args {
    /// The root of the tree
    #[arg(default_value = "/")]
    path: String,
    /// How many levels to show
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
}

impl Args {
    /// Prints the subtree at the given path, with the item counts of each node.
    pub fn run_tree(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.resolve_input_path(&invocation.find_workspace_root()?, &self.path)?;
        let nodes =
            invocation.open_workspace_service()?.execute_query(TreeQuery { root: root.clone(), depth: self.depth })?;
        invocation.print_report(&json!({ "nodes": nodes }), |out| {
            if nodes.is_empty() {
                return writeln!(out, "No item is attached to {root} or its descendants.");
            }
            write_subtree(out, &nodes, root.as_str(), "")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes `subtree`, which is a node followed by its descendants in depth-first order. The node is labeled `name`, and
/// the lines of its descendants start with `indent`.
fn write_subtree(out: &mut dyn Write, subtree: &[ItemTreeNode], name: &str, indent: &str) -> io::Result<()> {
    let Some((node, mut descendants)) = subtree.split_first() else { return Ok(()) };
    let omitted_count = if descendants.is_empty() { node.descendant_item_count } else { 0 };
    let mut labels = Vec::new();
    for (count, singular, plural) in [
        (node.rules, "rule", "rules"),
        (node.memories, "memory", "memories"),
        (node.skills, "skill", "skills"),
        (omitted_count, "beneath", "beneath"),
    ] {
        if count > 0 {
            labels.push(format!("{count} {}", if count == 1 { singular } else { plural }));
        }
    }
    let separator = if labels.is_empty() { "" } else { "  " };
    writeln!(out, "{NAME}{}{NAME:#}{separator}{DIM}{}{DIM:#}", sanitize_terminal_text(name), labels.join(", "))?;
    while let Some(child) = descendants.first() {
        let node_count = descendants.iter().take_while(|node| child.path.contains_path(&node.path)).count();
        let (child_subtree, remaining) = descendants.split_at(node_count);
        let (connector, child_indent) =
            if remaining.is_empty() { ("└── ", "    ") } else { ("├── ", "│   ") };
        write!(out, "{DIM}{indent}{connector}{DIM:#}")?;
        write_subtree(out, child_subtree, child.path.get_file_name(), &format!("{indent}{child_indent}"))?;
        descendants = remaining;
    }
    Ok(())
}
