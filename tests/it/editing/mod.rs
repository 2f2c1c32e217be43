//! The commands that create, change, delete and restore items.

mod commands;
mod races;
mod trash;

use crate::sandbox::{PATHRULE_EXECUTABLE, ProcessOutput, Sandbox, run_command};

impl Sandbox {
    /// Runs `pathrule` with `args`, and `stdin` as its input.
    fn run_with_stdin(&self, args: &[&str], stdin: &str) -> ProcessOutput {
        run_command(self.create_command(PATHRULE_EXECUTABLE).args(args), stdin)
    }

    /// Runs `pathrule add memory` with `title` and `options`, and returns the id of the new memory.
    fn add_memory(&self, title: &str, options: &[&str]) -> String {
        let output = self.run_with_stdin(&[&["add", "memory", "--json", "--title", title], options].concat(), "Text\n");
        output.assert_success().parse_json()["id"].as_str().unwrap().into()
    }
}

impl ProcessOutput {
    /// Asserts that the exit code is 1 and that stderr contains `expected_error`.
    #[track_caller]
    fn assert_failure(self, expected_error: &str) {
        assert!(self.status == Some(1) && self.stderr.contains(expected_error), "{self:#?}");
    }
}
