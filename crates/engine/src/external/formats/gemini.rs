//! Gemini CLI: `GEMINI.md`, which applies to its directory and all descendants.

use pathrule_shared::external::ExternalFormat;

use crate::external::location::RuleLocation;

pub(super) const RULE_LOCATIONS: &[RuleLocation] =
    &[RuleLocation::from_instructions_file(ExternalFormat::Gemini, "GEMINI.md")];
