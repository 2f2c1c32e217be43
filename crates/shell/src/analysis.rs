//! The entry points of the analysis. Each selects the file system that the analysis reads.

use std::path::Path;
use std::time::Duration;

use pathrule_shared::Deadline;
use pathrule_shared::event::{ContentSearch, FileEdit, ShellDialect, ToolAction, ToolCall};

use crate::command::{Branch, SimpleCommand};
use crate::effects::{ContentRead, Effects, FileOperation};
use crate::file_system::{DiskFileSystem, EmptyFileSystem, FileSystem};
use crate::interpreter::Interpreter;
use crate::limits::CALL_SIZE_LIMIT_MESSAGE;
use crate::patch;
use crate::tool_path::ToolPathResolver;

/// Returns the effects of `call` when it runs in the absolute directory `cwd`.
///
/// Reads the host's disk to expand wildcards, resolve symlinks and evaluate searches. If the analysis stops at
/// `deadline` or another limit, the result is partial and [`Effects::exceeded_limit`] is set.
pub fn analyze_tool_call(call: &ToolCall, cwd: &Path, deadline: Deadline) -> Effects {
    let file_system = &DiskFileSystem;
    let mut effects = Effects::from_deadline(deadline);
    effects.mcp_tool = call.mcp_tool.clone();
    let paths = ToolPathResolver { convention: call.path_convention, cwd, file_system };
    // `Unknown` is first in the list but analyzed last, because no file is read after an unknown write.
    let (unknown_actions, known_actions): (Vec<_>, Vec<_>) =
        call.actions.iter().partition(|action| matches!(action, ToolAction::Unknown { .. }));
    for action in known_actions.into_iter().chain(unknown_actions) {
        analyze_action(action, &paths, file_system, &mut effects);
    }
    effects.add_symlink_operations();
    effects
}

/// Returns the simple commands that the shell command `command` runs in the absolute `working_directory`.
///
/// Uses an empty file system, so the result reveals nothing about the host and `command` may come from a remote user.
/// Wildcards stay unexpanded, and `~` expands to a constant.
pub fn extract_simple_commands(command: &str, working_directory: &Path) -> Vec<SimpleCommand> {
    analyze_command_text(command, working_directory).commands
}

/// Like [`extract_simple_commands`], but returns all effects of `command`.
pub fn analyze_command_text(command: &str, working_directory: &Path) -> Effects {
    let mut effects = Effects::from_deadline(Deadline::start_hook_timeout());
    let mut interpreter = Interpreter::new(working_directory, &EmptyFileSystem, &mut effects);
    // An expired deadline marks each search as incomplete, so `find . | xargs rm` has an unknown operand, not none.
    interpreter.search_deadline = Deadline::from_timeout(Duration::ZERO);
    interpreter.interpret_source(command, &mut None);
    interpreter.record_proven_commands();
    effects
}

/// Returns the branch that is checked out in the repository that contains `directory`. Reads git's files.
pub fn read_current_branch(directory: &Path) -> Branch {
    crate::git::read_branch(directory, &DiskFileSystem)
}

fn analyze_action(
    action: &ToolAction,
    paths: &ToolPathResolver,
    file_system: &'static dyn FileSystem,
    effects: &mut Effects,
) {
    let cwd = paths.cwd;
    match action {
        ToolAction::Read(path) => {
            let file = paths.to_absolute_path(path);
            effects.record_access(&file, file_system);
            effects.direct_reads.push(ContentRead::File(file));
        }
        ToolAction::List(path) => effects.record_access(&paths.to_absolute_path(path), file_system),
        ToolAction::Search(search) => {
            let path = paths.to_absolute_path(&search.path);
            effects.direct_reads.push(ContentRead::Search(ContentSearch { path, ..search.clone() }));
        }
        ToolAction::Edit(path, edit) => {
            let mut file = paths.to_absolute_path(path);
            if let FileEdit::Replace(replacements) = edit
                && replacements.iter().any(|replacement| !replacement.old_text.is_empty())
                && paths.requires_search(path)
            {
                // The client's search also depends on settings that the payload does not show.
                effects.has_unknown_writes = true;
                file = paths.find_unique_file(path).unwrap_or(file);
            }
            let file = effects.resolve_path(&file, file_system);
            effects.record_edit(file, edit);
        }
        ToolAction::Move { from, to } | ToolAction::Copy { from, to } => {
            let from = effects.resolve_path_no_follow(&paths.to_absolute_path(from), file_system);
            let mut to = effects.resolve_path(&paths.to_absolute_path(to), file_system);
            if file_system.is_directory(&to) {
                to.extend(from.file_name());
            }
            effects.record_operation(match action {
                ToolAction::Move { .. } => FileOperation::Move { from, to },
                _ => FileOperation::Copy { from, to },
            });
        }
        ToolAction::Unknown { .. } => effects.has_unknown_writes = true,
        ToolAction::Patch(text) => {
            let mut patches = patch::parse_envelope(text);
            if patches.is_empty() {
                let has_git_prefixes = text.contains("--- a/") || text.contains("+++ b/");
                patches = patch::parse_unified_diff(text, usize::from(has_git_prefixes));
            }
            effects.record_patches(patches, cwd, file_system);
        }
        ToolAction::Shell { command, working_directory, dialect } => {
            let working_directory = working_directory.as_ref().map(|directory| cwd.join(directory));
            let working_directory = working_directory.as_deref().filter(|directory| *directory != cwd);
            if let Some(directory) = working_directory {
                effects.record_access(directory, file_system);
            }
            let mut interpreter = Interpreter::new(working_directory.unwrap_or(cwd), file_system, effects);
            match dialect {
                ShellDialect::Posix => _ = interpreter.interpret_source(command, &mut None),
                ShellDialect::PowerShell => _ = interpreter.interpret_powershell(command, &mut None),
                ShellDialect::PowerShellOrPosix => interpreter.interpret_powershell_or_posix(command),
            }
            interpreter.record_proven_commands();
            effects.final_directory = interpreter.get_known_directory();
        }
        ToolAction::TooLarge => effects.exceeded_limit = Some(CALL_SIZE_LIMIT_MESSAGE),
    }
}
