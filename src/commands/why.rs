//! `pathrule why`: explains which items a path, a prompt or a command triggers.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::explain::{ExplainOutcome, ExplainQuery, ExplainSubject, Explanation};

use crate::invocation::Invocation;
use crate::output::{DIM, ERROR, NAME, SUCCESS, WARNING, sanitize_terminal_text};

/// The number of untriggered items to print without `--all`, closest matches first.
const MAX_UNTRIGGERED_ITEMS: usize = 15;

/// The arguments of `pathrule why`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    /// The language of the command
    #[arg(long, value_enum, default_value = "sh", conflicts_with_all = ["path", "prompt"])]
    shell: Shell,
    /// Show every item that is not triggered
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Sh,
    #[value(alias = "pwsh")]
    Powershell,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct SubjectArgs {
    /// A file or directory that the agent reads or writes
    #[arg(long)]
    path: Option<String>,
    /// The user's prompt
    #[arg(long)]
    prompt: Option<String>,
    /// A shell command. It is analyzed, never executed
    #[arg(long)]
    command: Option<String>,
    /// A path, a command that violates a rule, or else a prompt
    words: Vec<String>,
}

impl Args {
    /// Prints the outcome and the reason for each item.
    pub fn run_why(self, invocation: &Invocation) -> Result<ExitCode> {
        let SubjectArgs { path, prompt, command, words } = self.subject;
        let words = words.join(" ");
        let is_path = Path::new(&words).exists() || words.contains(['/', '.', '\\']) && !words.contains(' ');
        let path = path.or(is_path.then(|| words.clone()));
        let root = invocation.find_root_for_paths(&path)?;
        let client = invocation.create_supervisor_client()?;
        let working_directory = invocation.resolve_input_path(&root, ".").unwrap_or_default();
        let explain_subject = |subject| {
            client.execute_query(&root, ExplainQuery { working_directory: working_directory.clone(), subject })
        };
        let create_command_subject = match self.shell {
            Shell::Sh => ExplainSubject::Command,
            Shell::Powershell => ExplainSubject::PowerShellCommand,
        };
        let explanation = if let Some(command) = command {
            explain_subject(create_command_subject(command))?
        } else if let Some(path) = path {
            explain_subject(ExplainSubject::Path(invocation.resolve_owned_path(&root, &path)?))?
        } else if let Some(prompt) = prompt {
            explain_subject(ExplainSubject::Prompt(prompt))?
        } else {
            let explanation = explain_subject(create_command_subject(words.clone()))?;
            let violates_rule =
                explanation.items.first().is_some_and(|entry| entry.outcome < ExplainOutcome::Delivered);
            if violates_rule { explanation } else { explain_subject(ExplainSubject::Prompt(words))? }
        };
        invocation.print_report(&explanation, |out| write_explanation(out, &explanation, self.all))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes `explanation`, with at most [`MAX_UNTRIGGERED_ITEMS`] untriggered items unless `show_all` is set.
fn write_explanation(out: &mut dyn Write, explanation: &Explanation, show_all: bool) -> io::Result<()> {
    let Explanation { commands, accessed_paths, items, .. } = explanation;
    for command in commands {
        writeln!(out, "{DIM}runs{DIM:#}       {command}")?;
    }
    for path in accessed_paths {
        writeln!(out, "{DIM}touches{DIM:#}    {path}")?;
    }
    let triggered_count = items.iter().take_while(|entry| entry.is_triggered).count();
    if triggered_count == 0 {
        writeln!(out, "Nothing fires.")?;
    }
    let listed_count = if show_all { items.len() } else { items.len().min(triggered_count + MAX_UNTRIGGERED_ITEMS) };
    let (listed, omitted) = items.split_at(listed_count);
    let id_width = listed.iter().map(|entry| entry.item.id.chars().count()).max().unwrap_or(0);
    for entry in listed {
        let (style, label) = match entry.outcome {
            ExplainOutcome::Denies => (ERROR, "denies"),
            ExplainOutcome::Asks | ExplainOutcome::Warns => (WARNING, entry.outcome.as_str()),
            ExplainOutcome::Delivered => (SUCCESS, "delivered"),
            ExplainOutcome::OverBudget => (WARNING, "left out"),
            ExplainOutcome::PartialMatch | ExplainOutcome::Silent => (DIM, "silent"),
        };
        let id = sanitize_terminal_text(&entry.item.id);
        let reason = sanitize_terminal_text(&entry.reason);
        writeln!(out, "{style}{label:<10}{style:#} {NAME}{id:<id_width$}{NAME:#}  {reason}")?;
    }
    if !omitted.is_empty() {
        writeln!(out, "{} more are silent; `--all` shows them.", omitted.len())?;
    }
    Ok(())
}
