//! Windsurf: `.windsurfrules`, `.windsurf/rules` and `.devin/rules`. The `trigger` key sets the activation mode.

use pathrule_format::front_matter::normalize_key;
use pathrule_shared::external::{ActivationMode, ExternalFormat};

use super::cursor;
use crate::external::front_matter::ExternalFrontMatter;
use crate::external::location::{RuleLayout, RuleLocation};

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    RuleLocation::from_instructions_file(ExternalFormat::Windsurf, ".windsurfrules"),
    RuleLocation {
        format: ExternalFormat::Windsurf,
        relative_path: ".windsurf/rules",
        layout: RuleLayout::Rules(&[".md"]),
        parse_activation_mode,
    },
    RuleLocation {
        format: ExternalFormat::Windsurf,
        relative_path: ".devin/rules",
        layout: RuleLayout::Rules(&[".md"]),
        parse_activation_mode,
    },
];

fn parse_activation_mode(front_matter: &mut ExternalFrontMatter) -> ActivationMode {
    // A file without `trigger` was probably copied from a Cursor rule.
    let Some(trigger) = front_matter.read_word("trigger") else { return cursor::parse_activation_mode(front_matter) };
    match normalize_key(&trigger).as_str() {
        "alwayson" | "always" => ActivationMode::Always,
        "modeldecision" => ActivationMode::Described,
        "manual" => ActivationMode::Manual,
        "glob" | "globs" => front_matter.set_scope_from_key("globs").unwrap_or_else(|| {
            front_matter.add_diagnostic(
                "trigger",
                "the trigger is `glob`, but there are no `globs`",
                "add `globs: **/*.ts`",
            );
            ActivationMode::Manual
        }),
        _ => {
            let hint = "the triggers are always_on, glob, model_decision and manual";
            front_matter.add_diagnostic("trigger", &format!("`{trigger}` is not a trigger"), hint);
            cursor::parse_activation_mode(front_matter)
        }
    }
}
