//! Cline: `.clinerules` and `.cline/rules`. A rule without `paths` is always active, and a workflow must be invoked.

use pathrule_shared::external::{ActivationMode, ExternalFormat};

use crate::external::front_matter::ExternalFrontMatter;
use crate::external::location::{RuleLayout, RuleLocation};

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    RuleLocation::from_instructions_file(ExternalFormat::Cline, ".clinerules"),
    RuleLocation {
        format: ExternalFormat::Cline,
        relative_path: ".clinerules",
        layout: RuleLayout::Rules(&[".md", ".txt"]),
        parse_activation_mode,
    },
    RuleLocation {
        format: ExternalFormat::Cline,
        relative_path: ".cline/rules",
        layout: RuleLayout::Rules(&[".md", ".txt"]),
        parse_activation_mode,
    },
];

fn parse_activation_mode(front_matter: &mut ExternalFrontMatter) -> ActivationMode {
    match front_matter.relative_path.split_once('/') {
        Some(("workflows", _)) => ActivationMode::Manual,
        Some(("hooks" | "skills", _)) => ActivationMode::Off,
        // In Cline, `paths: []` disables a rule temporarily.
        _ if front_matter.is_empty_list("paths") => ActivationMode::Manual,
        _ => {
            // In Cline, `*.md` matches only in the top-level directory.
            let anchor_pattern =
                |pattern: String| if pattern.contains(['/', '!']) { pattern } else { format!("/{pattern}") };
            let patterns = front_matter.read_patterns("paths").into_iter().map(anchor_pattern).collect();
            front_matter.set_scope_from_patterns("paths", patterns).unwrap_or(ActivationMode::Always)
        }
    }
}
