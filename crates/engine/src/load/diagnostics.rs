//! The diagnostics for files that the item loader and the external rule loader both refuse to read.

use pathrule_workspace::diagnostic::Diagnostic;

/// Builds the diagnostic for a FIFO, socket or device. Opening one could block indefinitely.
pub(super) fn build_special_file_diagnostic() -> Diagnostic {
    Diagnostic::new("cannot read this path: it is not a regular file", "remove it")
}

/// Builds the diagnostic for a symlink that is not followed. `reason` completes the phrase "its target".
pub(super) fn build_symlink_diagnostic(reason: &str) -> Diagnostic {
    Diagnostic::new(
        format!("cannot follow this symlink: its target {reason}"),
        "replace the symlink with a copy of the file",
    )
}

/// Builds the diagnostic for a submodule of an item directory that is not checked out.
pub(super) fn build_submodule_diagnostic() -> Diagnostic {
    Diagnostic::new(
        "this submodule is not initialized, so its rules and other items are not in use",
        "run `git submodule update --init`",
    )
}
