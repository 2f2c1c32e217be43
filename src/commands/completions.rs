//! `pathrule completions`: prints a shell completion script.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

/// The arguments of `pathrule completions`.
#[derive(clap::Args)]
pub struct Args {
    /// The shell to generate the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    /// Prints the completion script for the root command `command`.
    pub fn run_completions(self, mut command: clap::Command) -> Result<ExitCode> {
        // The script is buffered, because the generator panics on a broken pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "pathrule", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
