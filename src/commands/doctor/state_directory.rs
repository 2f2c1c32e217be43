//! Checks that the state directory is writable. If it is not, items are delivered repeatedly.

use anyhow::{Context, Result};
use pathrule_shared::WithHint;
use pathrule_shared::state_directory::RUN_DIRECTORY;
use pathrule_workspace::database;

use super::context::DoctorContext;
use super::finding::Finding;

/// Creates a temporary file in the run and data directories. Fails if either is not writable.
pub fn check_state_directory(context: &DoctorContext) -> Result<Vec<Finding>> {
    let root = context.state_directory.get_root().display();
    for name in [RUN_DIRECTORY, database::DATA_DIRECTORY] {
        let result = context.state_directory.create_private_directory(name).and_then(tempfile::tempfile_in);
        result
            .with_context(|| format!("cannot write in {root}"))
            .with_hint("make it writable, or set PATHRULE_HOME to a writable directory")?;
    }
    Ok(vec![Finding::new_ok(root.to_string())])
}
