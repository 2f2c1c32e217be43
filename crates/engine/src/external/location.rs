//! Describes one location at which a tool stores rules. `formats` lists the locations of every tool.

use pathrule_shared::external::{ActivationMode, ExternalFormat};

use super::front_matter::ExternalFrontMatter;

/// A file or directory in which a tool looks for rules.
pub struct RuleLocation {
    /// The format of the files at this location.
    pub format: ExternalFormat,
    /// The path relative to the directory that the rules apply to. It has one or two components.
    pub relative_path: &'static str,
    /// The arrangement of files at this location.
    pub layout: RuleLayout,
    /// Derives a file's activation mode from its front matter, and records its globs and diagnostics there.
    pub parse_activation_mode: fn(&mut ExternalFrontMatter) -> ActivationMode,
}

/// The arrangement of files at a [`RuleLocation`].
#[derive(Clone, Copy, PartialEq)]
pub enum RuleLayout {
    /// A single file.
    Instructions,
    /// A directory of files, at any depth, whose lowercase paths end with one of these suffixes.
    Rules(&'static [&'static str]),
    /// A directory of directories, each of which contains a `SKILL.md`.
    Skills,
}

impl RuleLocation {
    /// Creates the location of a single file that is always active.
    pub(super) const fn from_instructions_file(format: ExternalFormat, relative_path: &'static str) -> Self {
        Self {
            format,
            relative_path,
            layout: RuleLayout::Instructions,
            parse_activation_mode: |_| ActivationMode::Always,
        }
    }

    /// Returns the first component of `relative_path`. A directory without this entry has no rules at this location.
    pub fn get_first_component(&self) -> &'static str {
        self.relative_path.split_once('/').map_or(self.relative_path, |(first, _)| first)
    }
}
