//! The rule locations of each tool, and the meaning of its front matter. Each format has one module.

mod agents;
mod claude;
mod cline;
mod copilot;
mod cursor;
mod gemini;
mod skills;
mod windsurf;

use pathrule_shared::external::ExternalFormat;

pub use self::agents::OVERRIDE_FILE;
pub use self::claude::PERSONAL_FILE;
use super::location::RuleLocation;

/// Returns the rule locations of every format.
pub fn iter_rule_locations() -> impl Iterator<Item = &'static RuleLocation> {
    const LOCATIONS_BY_FORMAT: &[&[RuleLocation]] = &[
        agents::RULE_LOCATIONS,
        claude::RULE_LOCATIONS,
        cline::RULE_LOCATIONS,
        copilot::RULE_LOCATIONS,
        cursor::RULE_LOCATIONS,
        gemini::RULE_LOCATIONS,
        skills::RULE_LOCATIONS,
        windsurf::RULE_LOCATIONS,
    ];
    LOCATIONS_BY_FORMAT.iter().copied().flatten()
}

/// Returns whether a directory entry called `name` is the first component of a rule location.
pub fn is_rule_entry_name(name: &str) -> bool {
    (name.starts_with('.') || name.ends_with(".md"))
        && iter_rule_locations().any(|location| location.get_first_component() == name)
}

/// Returns whether `@path` in a file of `format` imports the text of that path.
pub fn supports_imports(format: ExternalFormat) -> bool {
    matches!(format, ExternalFormat::Agents | ExternalFormat::Claude | ExternalFormat::Gemini)
}
