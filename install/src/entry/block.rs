//! A Pathrule-managed block of lines between two markers in a text file.

use anyhow::Result;
use pathrule_shared::instructions::{MANAGED_BLOCK_END, MANAGED_BLOCK_START, find_managed_block};

use super::text;

/// A block of text and its start and end markers.
#[derive(PartialEq)]
pub struct TextBlock {
    markers: [&'static str; 2],
    body: String,
    /// The text that precedes the block if the file is created.
    front_matter: &'static str,
}

impl TextBlock {
    /// Creates a block of `body` between HTML comments. `front_matter` starts the file if it is created.
    pub fn from_markdown(front_matter: &'static str, body: impl Into<String>) -> Self {
        Self { markers: [MANAGED_BLOCK_START, MANAGED_BLOCK_END], body: body.into(), front_matter }
    }

    /// Creates a block for git's `info/exclude` that contains `pattern`.
    pub fn from_git_exclude_pattern(pattern: &str) -> Self {
        Self { markers: ["# pathrule:start", "# pathrule:end"], body: pattern.into(), front_matter: "" }
    }

    /// Replaces the existing block in `text`, or appends the block. Fails if the markers are unbalanced.
    pub(super) fn add_to_text(&self, text: &str) -> Result<String> {
        let [start, end] = self.markers;
        let block = format!("{start}\n{}\n{end}", self.body);
        Ok(match find_managed_block(text, self.markers)? {
            Some(range) => format!("{}{block}{}", &text[..range.start], &text[range.end..]),
            None => text::append_paragraph(if text.is_empty() { self.front_matter } else { text }, &block),
        })
    }

    /// Removes the block from `text`. The result is empty if only `front_matter` remains.
    pub(super) fn remove_from_text(&self, text: &str) -> Result<String> {
        let Some(block) = find_managed_block(text, self.markers)? else { return Ok(text.into()) };
        let remaining = text::remove_paragraph(text, block);
        Ok(if remaining == self.front_matter { String::new() } else { remaining })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::TextBlock;
    use crate::entry::ConfigEntryContent;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn removing_added_block_restores_original_text(text in "\u{feff}?(a|é| |\n|\r\n){0,12}") {
            let block = ConfigEntryContent::TextBlock(TextBlock::from_markdown("", "One\nTwo"));
            let added = block.add_to_text(&text).unwrap();
            prop_assert!(added.starts_with(&text));
            prop_assert_eq!(&block.add_to_text(&added).unwrap(), &added);
            prop_assert_eq!(block.remove_from_text(&added).unwrap(), text);
        }
    }
}
