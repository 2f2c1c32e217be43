//! Runs tree-sitter within time and memory limits. Its error recovery can take time quadratic in the input length, and
//! a tree can be hundreds of times larger than its text.

use std::cell::RefCell;
use std::ops::ControlFlow;

use pathrule_shared::{Deadline, memory};
use tree_sitter::{Language, ParseOptions, ParseState, Parser, Tree};

/// The deadline applies only after this many progress callbacks, so that a short text parses on a loaded machine.
const MIN_CALLBACKS_BEFORE_TIMEOUT: usize = 50;
/// The estimated growth of a tree between two progress callbacks, which are 100 parser operations apart.
const TREE_BYTES_PER_CALLBACK: usize = 12 << 10;
/// The maximum estimated size of one tree, on a thread whose memory is limited.
const MAX_TREE_BYTES: usize = 56 << 20;

/// The reason that a text was not parsed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParseLimitError {
    /// The deadline expired.
    Timeout,
    /// The tree would exceed a size limit, or the grammar has an incompatible version.
    TooLarge,
}

/// Parses `text` as `language`. Stops at `deadline`, or at the size limit if the thread's memory is limited.
pub fn parse_within_limits(text: &[u8], language: &Language, deadline: Deadline) -> Result<Tree, ParseLimitError> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    let (mut callback_count, mut error) = (0, ParseLimitError::TooLarge);
    let mut check_limits = |_: &ParseState| {
        callback_count += 1;
        if callback_count * TREE_BYTES_PER_CALLBACK > MAX_TREE_BYTES && memory::is_memory_limited() {
            return ControlFlow::Break(());
        }
        if callback_count > MIN_CALLBACKS_BEFORE_TIMEOUT
            && (deadline.has_expired() || !memory::reserve_memory(TREE_BYTES_PER_CALLBACK, deadline))
        {
            error = ParseLimitError::Timeout;
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    };
    let options = ParseOptions::new().progress_callback(&mut check_limits);
    let tree = PARSER.with_borrow_mut(|parser| {
        parser.set_language(language).ok()?;
        let mut read_chunk = |offset: usize, _| text.get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read_chunk, None, Some(options));
        if tree.is_none() {
            // Frees the partial tree and the stack, which the parser retains in order to resume.
            *parser = Parser::new();
        }
        tree
    });
    tree.ok_or(error)
}
