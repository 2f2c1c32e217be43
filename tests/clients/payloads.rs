//! The hook payloads of each client, for tests and benchmarks. The payloads of Claude Code, Codex, Copilot CLI and
//! Gemini CLI were recorded; those of Cursor, VS Code and Windsurf's two agents are built from their documentation.
//!
//! Each payload refers to `/repo/src/app.txt`, which contains `hello`. An edit replaces that text with `goodbye`, a
//! write creates `src/new.txt` with the content `fresh`, and the shell command is `ls src`.

use std::path::Path;

use serde_json::Value;

/// A client's payload dialect, with one sample payload for each kind of event.
pub struct Sender {
    /// The file stem in `payloads/`.
    pub name: &'static str,
    /// The client's name on the hook's command line.
    pub client: &'static str,
    /// A JSON object that maps each kind of event to its payload.
    payloads: &'static str,
}

macro_rules! sender {
    ($name:literal, $client:literal) => {
        Sender { name: $name, client: $client, payloads: include_str!(concat!("payloads/", $name, ".json")) }
    };
}

/// Every supported payload dialect.
pub const SENDERS: &[Sender] = &[
    sender!("claude", "claude"),
    sender!("codex", "codex"),
    sender!("copilot", "copilot"),
    sender!("copilot-pascal-case", "copilot"),
    sender!("vscode", "copilot"),
    sender!("cursor", "cursor"),
    sender!("gemini", "gemini"),
    sender!("devin", "windsurf"),
    sender!("cascade", "windsurf"),
];

impl Sender {
    /// Returns the hook's event argument and the payload for `kind`, with `repository` and `session_id` substituted.
    /// Returns `None` if this client sends no event of that kind.
    pub fn build_payload(&self, kind: &str, repository: &Path, session_id: &str) -> Option<(&'static str, String)> {
        let event = match kind {
            "start" => "session-start",
            "prompt" => "prompt-submit",
            "after_read" | "after_shell" => "post-tool-use",
            "stop" => "stop",
            _ => "pre-tool-use",
        };
        let payload = serde_json::from_str::<Value>(self.payloads).unwrap().get(kind)?.to_string();
        let repository = repository.to_string_lossy().replace('\\', "/");
        Some((event, payload.replace("/repo", &repository).replace("SESSION", session_id)))
    }
}
