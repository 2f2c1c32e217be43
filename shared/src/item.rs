//! The validated form of an item: a memory, a rule or a skill.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::checks::Checks;
use crate::external_format::{ActivationMode, ExternalFormat};
pub use crate::word_enum::ParseEnumError;
use crate::{Scope, WorkspacePath, word_enum};

/// A parsed and validated memory, rule or skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The identifier, including the prefix of the item's [`Layer`](crate::layer::Layer).
    pub id: String,
    /// Whether the item is a memory, a rule or a skill.
    pub kind: Kind,
    /// The single-line title.
    pub title: String,
    /// An optional single-line summary.
    pub description: Option<String>,
    /// The paths to which the item applies.
    pub scope: Scope,
    /// The delivery priority.
    pub priority: Priority,
    /// The response to a violation. Always `Advisory` for a memory or a skill.
    pub enforcement: Enforcement,
    /// The rule's checks. Empty for a memory or a skill.
    pub checks: Checks,
    /// The files that the item describes. A change to one makes the item stale.
    pub sources: Vec<WorkspacePath>,
    /// The state of each referenced file when the item was last written or confirmed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baseline: Vec<(WorkspacePath, FileState)>,
    /// The text after the front matter, with `\n` line endings.
    pub body: String,
    /// The item's file: relative to the workspace root, or absolute if it is stored outside the workspace.
    pub file: String,
    /// The hash of the file's content.
    pub version: ContentHash,
    /// Set if the item is another tool's rule file, which Pathrule reads in place and never writes.
    #[serde(rename = "origin")]
    pub external_source: Option<Box<ExternalSource>>,
    /// The [`ExternalSource::scoped_text_hash`] of the file from which `adopt` created this item.
    pub adopted: Option<ContentHash>,
    /// The rule file from which `adopt` created this item.
    pub adopted_from: Option<String>,
}

impl Item {
    /// Returns whether accessing a path in scope delivers the item. Some external rules require a relevant prompt or an
    /// explicit request instead.
    pub fn is_activated_by_path(&self) -> bool {
        self.external_source.as_ref().is_none_or(|source| match source.activation_mode {
            ActivationMode::Always | ActivationMode::Glob => true,
            ActivationMode::Described => self.kind == Kind::Skill,
            ActivationMode::Manual | ActivationMode::Off => false,
        })
    }

    /// Returns whether the item is a rule that can block a tool call.
    pub fn is_enforced(&self) -> bool {
        self.enforcement != Enforcement::Advisory
    }
}

/// Metadata of an item that is read from another tool's rule file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExternalSource {
    /// The file's format.
    pub format: ExternalFormat,
    /// The condition under which the item is delivered.
    #[serde(rename = "attach")]
    pub activation_mode: ActivationMode,
    /// The directory to which the file applies: `/web` for `web/.cursor/rules/a.mdc`.
    #[serde(rename = "folder")]
    pub directory: WorkspacePath,
    /// Whether the file is a tool's single instruction file, such as `AGENTS.md`, rather than one of many rules.
    pub is_instructions: bool,
    /// The hash of the text, ignoring front matter and whitespace.
    #[serde(rename = "text")]
    pub text_hash: ContentHash,
    /// The hash of the text, the activation mode and the scope.
    #[serde(rename = "meaning")]
    pub scoped_text_hash: ContentHash,
    /// The files imported with `@`, transitively.
    pub imports: Vec<Arc<Item>>,
    /// Whether the file contains only imports.
    pub only_imports: bool,
}

/// The state of a file in an item's baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileState {
    /// The file did not exist.
    Absent,
    /// The file existed, and its content was not recorded.
    Present,
    /// The file existed with this content hash.
    #[serde(rename = "Holding")]
    Hashed(ContentHash),
}

word_enum! {
    /// The type of an item.
    #[derive(Default)]
    Kind {
        /// An instruction that agents must follow, optionally with checks.
        Rule = "rule",
        /// A fact about the project.
        #[default]
        Memory = "memory",
        /// A procedure that an agent reads on demand.
        Skill = "skill",
    }
}

impl Kind {
    /// Returns the name of the subdirectory of `.pathrule/` that contains items of this kind.
    pub fn get_directory_name(self) -> &'static str {
        match self {
            Self::Rule => "rules",
            Self::Memory => "memories",
            Self::Skill => "skills",
        }
    }
}

word_enum! {
    /// The delivery priority of an item. Sorts in delivery order.
    #[derive(Default)]
    Priority {
        /// Delivered first.
        High = "high",
        /// The default.
        #[default]
        Medium = "medium",
        /// Delivered last.
        Low = "low",
    }
}

word_enum! {
    /// The response to a violation of a rule. Sorts strictest first.
    #[derive(Default)]
    Enforcement {
        /// The tool call is denied.
        Strict = "strict",
        /// The tool call requires the user's confirmation.
        Confirm = "confirm",
        /// The tool call proceeds.
        #[default]
        Advisory = "advisory",
    }
}

/// A 64-bit xxh3 hash, displayed and serialized as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ContentHash(pub u64);

impl ContentHash {
    /// Hashes `content`.
    pub fn from_bytes(content: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(content))
    }
}

impl fmt::Display for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for ContentHash {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(hex, 16).map(Self)
    }
}

impl TryFrom<String> for ContentHash {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        hex.parse()
    }
}

impl From<ContentHash> for String {
    fn from(hash: ContentHash) -> Self {
        hash.to_string()
    }
}
