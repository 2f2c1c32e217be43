//! The limits at which the analysis stops, and the message that reports each one.

/// The maximum nesting depth of statements, substitutions and wrapped commands.
pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const DEPTH_LIMIT_MESSAGE: &str = "the command is nested more than 64 levels deep";

/// Reports an expired deadline. With loops and variables, a short command can require unbounded work.
pub(crate) const TIMEOUT_MESSAGE: &str = "analyzing the command did not finish before the hook's deadline";
/// Reports a command whose syntax tree would exceed the parser's memory limit.
pub(crate) const SYNTAX_SIZE_LIMIT_MESSAGE: &str = "the command has too many words to parse";

/// The total number of bytes that the expansions of one command may produce.
pub(crate) const MAX_EXPANSION_BYTES: usize = 32 << 20;
pub(crate) const EXPANSION_LIMIT_MESSAGE: &str = "the command expands to more than 32 MiB";

/// Reports a tool call that exceeds the message size limit.
pub(crate) const CALL_SIZE_LIMIT_MESSAGE: &str = "the call is larger than 64 MiB";
