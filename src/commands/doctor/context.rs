//! The input of every doctor check.

use std::path::PathBuf;

use pathrule_shared::StateDirectory;

use crate::invocation::Invocation;

/// The installation and the workspace to check.
pub struct DoctorContext<'a> {
    /// The current run of `pathrule`.
    pub invocation: &'a Invocation,
    /// The user's state directory.
    pub state_directory: StateDirectory,
    /// The workspace root, or `None` if the working directory is in no workspace.
    pub root: Option<PathBuf>,
}
