//! GitHub Copilot: `copilot-instructions.md` and `*.instructions.md`. No path activates a rule without `applyTo`.

use pathrule_shared::external::{ActivationMode, ExternalFormat};

use crate::external::front_matter::ExternalFrontMatter;
use crate::external::location::{RuleLayout, RuleLocation};

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    RuleLocation::from_instructions_file(ExternalFormat::Copilot, ".github/copilot-instructions.md"),
    RuleLocation {
        format: ExternalFormat::Copilot,
        relative_path: ".github/instructions",
        layout: RuleLayout::Rules(&[".instructions.md"]),
        parse_activation_mode,
    },
];

fn parse_activation_mode(front_matter: &mut ExternalFrontMatter) -> ActivationMode {
    if front_matter.matches_all_files("applyTo", &["**", "**/*", "*"]) {
        return ActivationMode::Always;
    }
    front_matter.set_scope_from_key("applyTo").unwrap_or_else(|| front_matter.get_unscoped_activation())
}
