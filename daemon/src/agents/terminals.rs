//! Tracks the working directory of each persistent terminal, for clients whose payloads do not report it.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;
use pathrule_shared::Deadline;
use pathrule_shared::event::{EventKind, ToolAction, ToolCall};
use pathrule_shell::effects::Effects;

const MAX_TERMINALS: usize = 32;

/// The persistent terminals of one agent, least recently used first.
#[derive(Default)]
pub struct TerminalTracker {
    terminals: Vec<Terminal>,
    /// Whether the client has reported the end of any call. If so, a call without such an event never ran.
    reports_call_ends: bool,
}

/// A terminal and its last call. A directory is `None` if static analysis could not determine it.
struct Terminal {
    id: String,
    call_hash: u64,
    is_call_finished: bool,
    start_directory: Option<PathBuf>,
    final_directory: Option<PathBuf>,
}

/// The directory in which a terminal runs a call, or `None` if it is unknown.
pub struct StartDirectory(Option<PathBuf>);

impl TerminalTracker {
    /// Returns the directory in which the terminal of `call` runs it. A new terminal starts in `cwd`.
    pub fn get_start_directory(&self, call: &ToolCall, cwd: &Path) -> StartDirectory {
        let Some(terminal) = self.terminals.iter().find(|terminal| Some(&terminal.id) == call.terminal_id.as_ref())
        else {
            return StartDirectory(Some(cwd.into()));
        };
        // An unfinished call is either `call` itself, or one that the user declined.
        let is_applied = terminal.is_call_finished || !self.reports_call_ends && terminal.call_hash != hash_call(call);
        let has_cd_failed = terminal.final_directory.as_ref().is_some_and(|directory| !directory.is_dir());
        let directory =
            if is_applied && !has_cd_failed { &terminal.final_directory } else { &terminal.start_directory };
        StartDirectory(directory.clone())
    }

    /// Records a tool event that was not denied. `start_directory` is `None` for a call outside a persistent terminal.
    pub fn record_event(&mut self, kind: &EventKind, start_directory: Option<StartDirectory>, effects: &Effects) {
        let (EventKind::BeforeTool(call) | EventKind::AfterTool { call, .. }) = kind else { return };
        let is_call_finished = matches!(kind, EventKind::AfterTool { .. });
        self.reports_call_ends |= is_call_finished;
        let (Some(id), Some(StartDirectory(start_directory))) = (&call.terminal_id, start_directory) else { return };
        self.terminals.retain(|terminal| terminal.id != *id);
        self.terminals.drain(..self.terminals.len().saturating_sub(MAX_TERMINALS - 1));
        self.terminals.push(Terminal {
            id: id.clone(),
            call_hash: hash_call(call),
            is_call_finished,
            start_directory,
            final_directory: effects.final_directory.clone(),
        });
    }
}

impl StartDirectory {
    /// Returns the effects of `call` when its commands start in this directory.
    pub fn analyze_tool_call(&self, call: &ToolCall, cwd: &Path, deadline: Deadline) -> Effects {
        let mut call = call.clone();
        for action in &mut call.actions {
            match (action, &self.0) {
                (ToolAction::Shell { working_directory: directory @ None, .. }, Some(start_directory)) => {
                    *directory = Some(start_directory.clone());
                }
                // The interpreter resolves no relative path after a `cd` to an unknown value.
                (ToolAction::Shell { working_directory: None, command, .. }, None) => {
                    command.insert_str(0, "cd \"$TERMINAL_DIRECTORY\"\n");
                }
                _ => {}
            }
        }
        pathrule_shell::analyze_tool_call(&call, cwd, deadline)
    }
}

fn hash_call(call: &ToolCall) -> u64 {
    FixedState::default().hash_one((&call.id, &call.actions))
}
