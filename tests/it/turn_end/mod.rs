//! The end-of-turn check. Commands are only payload text: a closure makes the changes that each would make.

mod attribution;
mod conditions;
mod git_operations;
mod required_commands;
mod scripts;
#[cfg(target_os = "linux")]
mod soak;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const VIOLATION: &str = "console.log('new');\n";

/// A committed workspace with a content rule on `/web`, `read_only` on `/gen` and a required command on `/src`.
pub struct Checkout(Sandbox);

impl Deref for Checkout {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// Runs `test` with a scope that is observed before the hook responds, and with one that is observed in the background.
pub fn run_in_both_sizes(test: impl Fn(&Checkout)) {
    for filler_count in [0, 200] {
        eprintln!("with {filler_count} filler files");
        test(&Checkout::new(filler_count));
    }
}

impl Checkout {
    pub fn new(filler_count: usize) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_rule("no-console", "path: /web\nforbid_text: 'console\\.log\\('", "Use the logger.");
        sandbox.write_rule("generated", "path: /gen\nread_only: true\ngenerated_by: make generate", "Regenerate it.");
        sandbox.write_rule("tested", "path: /src\nrequire_command: cargo test", "Run the tests.");
        sandbox.write_file(".gitignore", "dist\n*.log\n");
        sandbox.write_file("web/app.ts", "start();\n");
        sandbox.write_file("web/old.ts", "console.log('old');\n");
        sandbox.write_file("gen/a.ts", "generated\n");
        sandbox.write_file("src/lib.rs", "fn main() {}\n");
        for index in 0..filler_count {
            sandbox.write_file(&format!("web/filler/{}/{index}.ts", index / 100), "console.log('old');\n");
        }
        sandbox.commit_all();
        Self(sandbox)
    }

    pub fn append_text(&self, path: &str, text: &str) {
        self.write_file(path, self.read_file(path) + text);
    }

    pub fn rename_path(&self, from: &str, to: &str) {
        std::fs::rename(self.get_path(from), self.get_path(to)).unwrap();
    }

    pub fn remove_file(&self, path: &str) {
        std::fs::remove_file(self.get_path(path)).unwrap();
    }

    /// Runs git with the space-separated `arguments`.
    pub fn run_git_line(&self, arguments: &str) {
        self.run_git(&Vec::from_iter(arguments.split(' ')));
    }

    /// Sends the events of a call by `session` around `simulate_effect`. The call must not be denied.
    pub fn run_call(&self, session: &str, tool_name: &str, tool_input: Value, simulate_effect: impl FnOnce()) {
        let call = json!({ "tool_name": tool_name, "tool_input": tool_input });
        let output = self.create_agent(session).send_event("pre-tool-use", call.clone());
        assert_ne!(output.get_reply_field("permissionDecision"), "deny", "{output:?}");
        simulate_effect();
        self.create_agent(session).send_event("post-tool-use", call);
    }

    pub fn run_script(&self, session: &str, command: &str, simulate_effect: impl FnOnce()) {
        self.run_call(session, "Bash", json!({ "command": command }), simulate_effect);
    }

    pub fn run_write(&self, session: &str, path: &str, content: &str) {
        let input = json!({ "file_path": self.get_path(path), "content": content });
        self.run_call(session, "Write", input, || self.write_file(path, content));
    }

    /// Sends the stop event of `session`. Returns the reason for which it is blocked, or an empty string.
    pub fn stop_agent(&self, session: &str) -> String {
        loop {
            let output = self.create_agent(session).send_event("stop", json!({ "stop_hook_active": false }));
            let reply = if output.stdout.is_empty() { Value::Null } else { output.parse_json() };
            let reason = reply["reason"].as_str().unwrap_or_default();
            // On a loaded machine, the observation may outlast the hook's deadline.
            if !reason.contains("has not finished checking") {
                return reason.into();
            }
        }
    }

    /// Asserts that the stop event of `session` reports exactly the `expected` locations, such as `web/a.ts:2`.
    #[track_caller]
    pub fn assert_reported(&self, session: &str, expected: &[&str]) -> String {
        let reason = self.stop_agent(session);
        let mut locations = list_locations(&reason);
        locations.sort_unstable();
        assert_eq!(locations, expected, "{reason}");
        reason
    }
}

/// Returns the location of each finding in `reason`.
pub fn list_locations(reason: &str) -> Vec<&str> {
    reason.lines().filter_map(|line| Some(line.strip_prefix("- ")?.split_once(": ")?.0)).collect()
}
