//! Claude Code: `CLAUDE.md` and `.claude/rules`. A rule without `paths` is always active.

use pathrule_shared::external::{ActivationMode, ExternalFormat};

use crate::external::front_matter::ExternalFrontMatter;
use crate::external::location::{RuleLayout, RuleLocation};

/// The file of one user's private instructions. Pathrule never delivers it.
pub const PERSONAL_FILE: &str = "CLAUDE.local.md";

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    RuleLocation::from_instructions_file(ExternalFormat::Claude, "CLAUDE.md"),
    RuleLocation::from_instructions_file(ExternalFormat::Claude, ".claude/CLAUDE.md"),
    RuleLocation {
        parse_activation_mode: |_| ActivationMode::Off,
        ..RuleLocation::from_instructions_file(ExternalFormat::Claude, PERSONAL_FILE)
    },
    RuleLocation {
        format: ExternalFormat::Claude,
        relative_path: ".claude/rules",
        layout: RuleLayout::Rules(&[".md"]),
        parse_activation_mode,
    },
];

fn parse_activation_mode(front_matter: &mut ExternalFrontMatter) -> ActivationMode {
    if front_matter.matches_all_files("paths", &["**"]) {
        return ActivationMode::Always;
    }
    front_matter.set_scope_from_key("paths").unwrap_or(ActivationMode::Always)
}
