//! The supported clients. Each module defines how its client is detected, which entries it gets, and which of its
//! settings can disable them.

mod builders;
mod claude;
mod claude_desktop;
mod client;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod file_names;
mod gemini;
mod vscode;
mod windsurf;

pub(crate) use self::builders::list_candidate_notice_entries;
pub use self::client::Client;

/// All supported clients. The first is the default when none is detected.
pub const CLIENTS: &[&dyn Client] = &[
    &claude::Claude,
    &codex::Codex,
    &copilot::Copilot,
    &vscode::VsCode,
    &cursor::Cursor,
    &gemini::Gemini,
    &windsurf::Windsurf,
    &claude_desktop::ClaudeDesktop,
    &cline::Cline,
];

/// Returns the client whose `--client` name is `name`, ignoring ASCII case.
pub fn find_client_by_name(name: &str) -> Option<&'static dyn Client> {
    CLIENTS.iter().copied().find(|client| client.get_name().eq_ignore_ascii_case(name))
}
