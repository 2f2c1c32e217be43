//! Agent Skills: a directory that contains a `SKILL.md`. Its description activates it, unless it has `paths` or
//! disables invocation by the model.

use pathrule_shared::external::{ActivationMode, ExternalFormat};

use crate::external::front_matter::ExternalFrontMatter;
use crate::external::location::{RuleLayout, RuleLocation};

pub(super) const RULE_LOCATIONS: &[RuleLocation] = &[
    build_skills_location(".agents/skills"),
    build_skills_location(".claude/skills"),
    build_skills_location(".cline/skills"),
    build_skills_location(".codex/skills"),
    build_skills_location(".cursor/skills"),
    build_skills_location(".devin/skills"),
    build_skills_location(".gemini/skills"),
    build_skills_location(".github/skills"),
    build_skills_location(".windsurf/skills"),
];

const fn build_skills_location(relative_path: &'static str) -> RuleLocation {
    RuleLocation { format: ExternalFormat::Skills, relative_path, layout: RuleLayout::Skills, parse_activation_mode }
}

fn parse_activation_mode(front_matter: &mut ExternalFrontMatter) -> ActivationMode {
    if front_matter.read_bool("disable-model-invocation") {
        return ActivationMode::Manual;
    }
    front_matter.set_scope_from_key("paths").unwrap_or(ActivationMode::Described)
}
