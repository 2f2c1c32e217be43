//! The representation of text that static analysis cannot determine.

/// Replaces text that is unknown before the call runs, such as a program's output.
///
/// U+FDD0 is a noncharacter, which Unicode reserves for internal use.
pub const UNKNOWN_PLACEHOLDER: char = '\u{FDD0}';
