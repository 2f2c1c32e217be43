//! Attaches hints, which suggest a fix, to errors.

use std::fmt;

#[derive(Debug)]
struct Hint(String);

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Extends `Result` with a hint for its error.
pub trait WithHint<T> {
    /// Attaches `hint` to the error. [`split_message_and_hint`] separates it from the causes.
    fn with_hint(self, hint: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> WithHint<T> for Result<T, E> {
    fn with_hint(self, hint: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| error.into().context(Hint(hint.into())))
    }
}

/// Returns the causes of `error` joined with `: `, and its hint if it has one.
pub fn split_message_and_hint(error: &anyhow::Error) -> (String, Option<String>) {
    let hint = error.downcast_ref::<Hint>().map(Hint::to_string);
    let causes = error.chain().map(ToString::to_string).filter(|cause| Some(cause) != hint.as_ref());
    (causes.collect::<Vec<_>>().join(": "), hint)
}
