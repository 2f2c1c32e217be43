//! `pathrule context`: previews the context for a prompt, a file access or the start of a session.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::ContextQuery;
use pathrule_shared::event::Client;

use crate::invocation::Invocation;
use crate::value_parsers::create_enum_parser;

/// The arguments of `pathrule context`.
#[derive(clap::Args)]
pub struct Args {
    /// A file or directory that the agent reads or writes
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// Omit the rule files that this client loads by itself
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = create_enum_parser::<Client>(Client::WORDS))]
    client: Option<Client>,
    /// The user's prompt. With neither this nor a path, the start of a session is shown
    prompt: Vec<String>,
}

impl Args {
    /// Prints the context that would be delivered to an agent in a new session.
    pub fn run_context(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_root_for_paths(&self.paths)?;
        let query = ContextQuery {
            working_directory: invocation.resolve_input_path(&root, ".").unwrap_or_default(),
            paths: self.paths.iter().map(|path| invocation.resolve_owned_path(&root, path)).collect::<Result<_>>()?,
            client: self.client,
            prompt: (!self.prompt.is_empty()).then(|| self.prompt.join(" ")),
        };
        let context = invocation.create_supervisor_client()?.execute_query(&root, query)?;
        invocation.print_report(&context, |out| {
            if context.text.is_empty() {
                eprintln!("Nothing applies, so no context would be delivered.");
                return Ok(());
            }
            writeln!(out, "{}", context.text)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
