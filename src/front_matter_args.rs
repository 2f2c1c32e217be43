//! The options of `add` and `edit` that set front matter.

use std::path::Path;

use anyhow::Result;
use pathrule_service::types::Patch;
use pathrule_shared::item::{Enforcement, Priority};
use pathrule_workspace::discovery;
use serde_json::json;

use crate::invocation::Invocation;
use crate::rule_key_args::RuleKeyArgs;
use crate::value_parsers::create_enum_parser;

/// One option for each front-matter key.
#[derive(clap::Args)]
pub struct FrontMatterArgs {
    /// A directory or file that the item applies to; may be repeated [default for a new item: /]
    #[arg(long, value_name = "PATH")]
    path: Vec<String>,
    /// Narrow the path, as in '*.ts' or '!scripts/**'; may be repeated
    #[arg(long, alias = "glob", value_name = "GLOB")]
    globs: Vec<String>,
    /// When the item is relevant
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A file that the item describes; may be repeated
    #[arg(long, alias = "source", value_name = "FILE")]
    sources: Vec<String>,
    /// Orders the delivery of rules
    #[arg(long, ignore_case = true, value_parser = create_enum_parser::<Priority>(Priority::WORDS))]
    priority: Option<Priority>,
    /// What happens when a rule is violated
    #[arg(long, ignore_case = true, value_parser = create_enum_parser::<Enforcement>(Enforcement::WORDS))]
    enforcement: Option<Enforcement>,
    #[command(flatten)]
    rule_keys: RuleKeyArgs,
}

impl FrontMatterArgs {
    /// Converts `title` and the options that were given to a patch. Fails if a path is outside the workspace.
    pub fn into_patch(self, title: Option<String>, invocation: &Invocation) -> Result<Patch> {
        let root = invocation.find_workspace_root()?;
        let to_list = |values: Vec<String>| (!values.is_empty()).then(|| json!(values));
        let keys = [
            ("title", title.map(Into::into)),
            ("description", self.description.map(Into::into)),
            ("path", to_list(resolve_path_lists(&self.path, &root, invocation)?)),
            ("globs", if let [glob] = &self.globs[..] { Some(json!(glob)) } else { to_list(self.globs) }),
            ("sources", to_list(resolve_path_lists(&self.sources, &root, invocation)?)),
            ("priority", self.priority.map(|priority| json!(priority))),
            ("enforcement", self.enforcement.map(|enforcement| json!(enforcement))),
        ];
        let keys = keys.into_iter().filter_map(|(key, value)| Some((key, value?))).chain(self.rule_keys.0);
        let keys = keys.map(|(key, value)| (key.into(), value)).collect();
        Ok(Patch { keys, ..Patch::default() })
    }
}

/// Converts `inputs`, each of which can list several paths, to paths in the workspace at `root`.
/// An empty value stays empty, because it removes the key.
fn resolve_path_lists(inputs: &[String], root: &Path, invocation: &Invocation) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for input in inputs {
        let exists = invocation.resolve_input_path(root, input).is_ok_and(|path| path.to_absolute_path(root).exists());
        for entry in discovery::split_path_list(input, exists) {
            if entry.is_empty() {
                paths.push(String::new());
            } else {
                paths.push(invocation.resolve_input_path(root, entry)?.to_string());
            }
        }
    }
    Ok(paths)
}
