//! `AGENTS.md`, which applies to its directory and all descendants regardless of its front matter.

use pathrule_shared::external::ExternalFormat;

use crate::external::location::RuleLocation;

/// The file that only Codex loads, instead of the `AGENTS.md` in the same directory.
pub const OVERRIDE_FILE: &str = "AGENTS.override.md";

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    RuleLocation::from_instructions_file(ExternalFormat::Agents, "AGENTS.md"),
    RuleLocation::from_instructions_file(ExternalFormat::Agents, OVERRIDE_FILE),
];
