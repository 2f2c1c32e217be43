//! Reads text files up to the item size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use pathrule_shared::limits;

use crate::diagnostic::Diagnostic;
use crate::file_stamp::FileStamp;

/// Returns the text of the regular file `file`, and its stamp if that is stable. Fails if the file is unreadable, is
/// not UTF-8, or exceeds [`limits::MAX_ITEM_BYTES`].
pub fn read_text(file: &Path) -> Result<(String, Option<FileStamp>), Diagnostic> {
    let create_size_diagnostic =
        || Diagnostic::new("the file exceeds the limit of 1 MiB", "split it, or link to the long part");
    let file = File::open(file).map_err(|error| build_read_diagnostic(&error))?;
    let metadata = file.metadata().map_err(|error| build_read_diagnostic(&error))?;
    if metadata.len() > limits::MAX_ITEM_BYTES as u64 {
        return Err(create_size_diagnostic());
    }
    // Take the stamp before reading, so that a concurrent write invalidates it.
    let stamp = FileStamp::from_stable_metadata(&metadata);
    let mut text = String::with_capacity(metadata.len() as usize + 1);
    match file.take(limits::MAX_ITEM_BYTES as u64 + 1).read_to_string(&mut text) {
        Ok(length) if length > limits::MAX_ITEM_BYTES => Err(create_size_diagnostic()),
        // CR-only line endings would hide the front matter, and with it the scope and the checks.
        Ok(_) if !text.contains('\n') => Ok((text.replace('\r', "\n"), stamp)),
        Ok(_) => Ok((text, stamp)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(Diagnostic::new("the file is not UTF-8 text", "save it as UTF-8"))
        }
        Err(error) => Err(build_read_diagnostic(&error)),
    }
}

/// Converts the `error` from reading a file or directory to a diagnostic. The caller sets its path.
pub fn build_read_diagnostic(error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("this path cannot be read: {error}"), "check that it exists and that you may read it")
}
