//! `pathrule search`: ranks items for a query.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::{ItemPreview, SearchItemsQuery};
use pathrule_shared::Kind;
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{DIM, NAME, sanitize_terminal_text};
use crate::value_parsers::create_enum_parser;

/// The arguments of `pathrule search`.
#[derive(clap::Args)]
pub struct Args {
    /// The search terms
    #[arg(required = true)]
    words: Vec<String>,
    /// Only items of this kind
    #[arg(long, ignore_case = true, value_parser = create_enum_parser::<Kind>(Kind::WORDS))]
    kind: Option<Kind>,
    /// Only items on this path, its ancestors or its descendants
    #[arg(long, default_value = "/")]
    path: String,
    /// How many to show, best first
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    limit: usize,
}

impl Args {
    /// Prints the best matches, each with a preview.
    pub fn run_search(self, invocation: &Invocation) -> Result<ExitCode> {
        let path = invocation.resolve_input_path(&invocation.find_workspace_root()?, &self.path)?;
        let query = SearchItemsQuery { search_text: self.words.join(" "), kind: self.kind, path, limit: self.limit };
        let matches = invocation.open_workspace_service()?.execute_query(query)?;
        invocation.print_report(&json!({ "items": matches }), |out| {
            if matches.is_empty() {
                eprintln!("No item matches.");
            }
            for ItemPreview { item, preview } in &matches {
                let [id, title, path] = [&item.id, &item.title, item.path.as_str()].map(sanitize_terminal_text);
                writeln!(out, "{NAME}{id}{NAME:#}  {title}  {DIM}{} on {path}{DIM:#}", item.kind)?;
                writeln!(out, "    {DIM}{}{DIM:#}", sanitize_terminal_text(preview))?;
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
