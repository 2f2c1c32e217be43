//! The `pathrule` executable: parses the arguments, runs a command and prints its error.

mod changes;
mod commands;
mod editor;
mod front_matter_args;
mod invocation;
mod output;
mod rule_key_args;
mod rule_selection;
mod team_workspace;
mod value_parsers;

use std::io;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

use crate::commands::Cli;
use crate::invocation::Invocation;

fn main() -> ExitCode {
    match run_cli(Cli::parse()) {
        Ok(exit_code) => exit_code,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::print_error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run_cli(cli: Cli) -> anyhow::Result<ExitCode> {
    if let Some(directory) = &cli.working_directory {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot change directory to {}", directory.display()))?;
    }
    cli.command.run_command(&Invocation { json: cli.json })
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
