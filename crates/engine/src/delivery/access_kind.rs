//! Classifies how an agent accesses a file. A client loads its own rule files only for some kinds of access.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pathrule_shared::event::{Client, HookEvent, ToolAction, ToolCall};

/// The first Claude Code version that was observed to load its rules on a write and on a simple shell read.
const CLAUDE_AUTOLOAD_MIN_VERSION: [u32; 3] = [2, 1, 358];
/// How much of a transcript is searched for the client version. Each entry from the first prompt onward contains it.
const MAX_TRANSCRIPT_PREFIX_BYTES: u64 = 16 << 10;

/// The means by which an agent accesses a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessKind {
    /// The client's own read tool.
    Read,
    /// The client's own write tool, or a patch.
    Edit,
    /// A shell command, or any other tool.
    Shell,
    /// A write or a shell read for which this version of Claude Code loads `CLAUDE.md` and `.claude/rules`.
    ClaudeAutoload,
    /// A reference to the path in a prompt.
    PromptReference,
}

impl AccessKind {
    /// Classifies `call` by its first action. For Claude Code, this may read the start of the transcript of `event`.
    pub fn classify_tool_call(event: &HookEvent, call: &ToolCall) -> Self {
        let (access, may_autoload) = match call.actions.first() {
            Some(ToolAction::Read(_) | ToolAction::List(_) | ToolAction::Search(_)) => (Self::Read, false),
            Some(ToolAction::Edit(..) | ToolAction::Patch(_)) => (Self::Edit, true),
            Some(ToolAction::Shell { command, .. }) => (Self::Shell, is_single_file_read(command)),
            _ => (Self::Shell, false),
        };
        // An unknown version is assumed not to load its rules: a duplicate delivery is better than none.
        if may_autoload
            && event.client == Client::Claude
            && let Some(version) = event.transcript_path.as_deref().and_then(read_claude_version)
            && version[..] >= CLAUDE_AUTOLOAD_MIN_VERSION[..]
        {
            return Self::ClaudeAutoload;
        }
        access
    }
}

/// Returns whether `command` prints one file, in a form that Claude Code is known to recognize.
fn is_single_file_read(command: &str) -> bool {
    let is_number = |word: &str| word.parse::<u32>().is_ok();
    let is_literal = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "/._-,".contains(c));
    let words: Vec<_> = command.split(' ').take(5).map(|word| word.trim_matches(['\'', '"'])).collect();
    let is_read_command = match words[..] {
        ["cat" | "head" | "tail" | "nl", _] | ["cat", "-n", _] => true,
        ["head" | "tail", line_count, _] => line_count.strip_prefix('-').is_some_and(is_number),
        ["head" | "tail", "-n", line_count, _] => is_number(line_count),
        ["sed", "-n", range, _] => range.strip_suffix('p').is_some_and(|range| range.split(',').all(is_number)),
        _ => false,
    };
    is_read_command && words.into_iter().all(is_literal)
}

/// Returns the components of the first version number in the transcript, or `None` if it cannot be read.
fn read_claude_version(transcript_path: &Path) -> Option<Vec<u32>> {
    // Opening a FIFO could block indefinitely.
    if !transcript_path.is_file() {
        return None;
    }
    let mut prefix = Vec::with_capacity(MAX_TRANSCRIPT_PREFIX_BYTES as usize);
    File::open(transcript_path).ok()?.take(MAX_TRANSCRIPT_PREFIX_BYTES).read_to_end(&mut prefix).ok()?;
    let prefix = String::from_utf8_lossy(&prefix);
    let (version, _) = prefix.split_once(r#""version":""#)?.1.split_once('"')?;
    version.split('.').map(|component| component.parse().ok()).collect()
}
