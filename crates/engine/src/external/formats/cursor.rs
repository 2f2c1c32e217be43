//! Cursor: `.cursorrules` and `.cursor/rules`. The order of precedence is `alwaysApply`, `globs`, `description`.

use pathrule_shared::external::{ActivationMode, ExternalFormat};

use crate::external::front_matter::ExternalFrontMatter;
use crate::external::location::{RuleLayout, RuleLocation};

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    RuleLocation::from_instructions_file(ExternalFormat::Cursor, ".cursorrules"),
    RuleLocation {
        format: ExternalFormat::Cursor,
        relative_path: ".cursor/rules",
        layout: RuleLayout::Rules(&[".mdc", "/rule.md"]),
        parse_activation_mode,
    },
];

pub(super) fn parse_activation_mode(front_matter: &mut ExternalFrontMatter) -> ActivationMode {
    if front_matter.read_bool("alwaysApply") {
        return ActivationMode::Always;
    }
    front_matter.set_scope_from_key("globs").unwrap_or_else(|| front_matter.get_unscoped_activation())
}
