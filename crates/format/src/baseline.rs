//! Parses the entries of the `baseline` front-matter field.

use pathrule_shared::item::FileState;
use pathrule_shared::{OutsideWorkspaceError, WorkspacePath};

/// The front-matter key that stores an item's baseline.
pub const BASELINE_KEY: &str = "baseline";
/// The text after `@` in the entry of a file that did not exist.
pub const ABSENT_MARKER: &str = "none";

/// Parses `entry`: `FILE@HASH` for a source, `FILE` for a file that existed, or `FILE@none` for one that did not. Fails
/// if `FILE` is outside the workspace.
pub fn parse_baseline_entry(entry: &str) -> Result<(WorkspacePath, FileState), OutsideWorkspaceError> {
    let (file, state) = match entry.rsplit_once('@') {
        Some((file, ABSENT_MARKER)) => (file, FileState::Absent),
        Some((file, hex))
            if hex.len() == 16
                && let Ok(hash) = hex.parse() =>
        {
            (file, FileState::Hashed(hash))
        }
        _ => (entry, FileState::Present),
    };
    Ok((WorkspacePath::parse_path(file)?, state))
}
