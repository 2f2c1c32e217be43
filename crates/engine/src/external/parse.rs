//! Parses the text of an external rule file into an [`Item`]. Only the activation mode depends on the format.

use std::borrow::Cow;

use pathrule_format::front_matter::{FrontMatterDocument, HeaderState};
use pathrule_format::{markdown, parse};
use pathrule_shared::external::{ActivationMode, ExternalSource};
use pathrule_shared::instructions::{MANAGED_BLOCK_END, MANAGED_BLOCK_START, find_managed_block};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, Kind, Scope, WorkspacePath};
use pathrule_workspace::diagnostic::Diagnostic;

use super::front_matter::ExternalFrontMatter;
use super::location::{RuleLayout, RuleLocation};

const MAX_SUMMARY_CHARS: usize = 160;

/// Parses `text`, the content of `file`, which was found at `location` in `directory`. Does not resolve imports.
pub fn parse_external_item(
    location: &RuleLocation,
    directory: &WorkspacePath,
    file: &str,
    text: &str,
) -> (Item, Vec<Diagnostic>) {
    let user_text = strip_managed_block(text);
    let document = split_document(&user_text, location.layout);
    let relative_path = file.split_once(location.relative_path).map_or(file, |(_, rest)| rest.trim_start_matches('/'));
    let mut front_matter = ExternalFrontMatter::new(&document, directory, relative_path);
    let mut activation_mode = (location.parse_activation_mode)(&mut front_matter);
    if location.layout != RuleLayout::Instructions {
        let is_scope_key = |key: &str| ["paths", "globs", "applyTo", "alwaysApply", "trigger"].contains(&key);
        front_matter.diagnostics.extend(parse::detect_misplaced_header(&document, is_scope_key));
        // The scope is unreadable, and the rule is unlikely to be intended for every file.
        if matches!(document.header, HeaderState::Unclosed(_)) {
            activation_mode = ActivationMode::Manual;
        }
    }

    let body = document.get_normalized_body();
    let kind = if location.layout == RuleLayout::Skills { Kind::Skill } else { Kind::Rule };
    let mut description = front_matter.read_single_line("description");
    let has_managed_block = user_text.len() < text.len();
    if body.is_empty() && (description.is_none() || has_managed_block) {
        activation_mode = ActivationMode::Off;
    }
    if activation_mode == ActivationMode::Described && description.is_none() {
        description = extract_summary(&body);
    }
    let title = match kind {
        Kind::Skill => front_matter.read_single_line("name").unwrap_or_else(|| get_short_name(file).into()),
        _ => markdown::find_first_heading(&body)
            .map(String::from)
            .or_else(|| extract_summary(description.as_ref()?))
            .unwrap_or_else(|| file.rsplit('/').next().unwrap_or(file).into()),
    };

    let skill_name = if kind == Kind::Skill { title.as_str() } else { "" };
    let content = if body.is_empty() { description.as_deref().unwrap_or_default() } else { &body };
    let text_hash = compute_text_hash(skill_name, content);
    let ExternalFrontMatter { globs, mut diagnostics, .. } = front_matter;
    let globs = if activation_mode == ActivationMode::Glob { globs } else { Vec::new() };
    let scope = Scope { paths: vec![directory.clone()], globs };
    let source = ExternalSource {
        format: location.format,
        activation_mode,
        directory: directory.clone(),
        is_instructions: location.layout == RuleLayout::Instructions,
        text_hash,
        scoped_text_hash: compute_scoped_text_hash(text_hash, activation_mode, &scope),
        imports: Vec::new(),
        only_imports: false,
    };
    diagnostics.sort_by_key(|diagnostic| diagnostic.line);
    diagnostics.dedup();
    let item = Item {
        id: file.into(),
        kind,
        title,
        description,
        scope,
        body,
        file: file.into(),
        version: ContentHash::from_bytes(text.as_bytes()),
        external_source: Some(Box::new(source)),
        ..Item::default()
    };
    (item, diagnostics.into_iter().map(|diagnostic| diagnostic.with_file(file)).collect())
}

/// Hashes `skill_name` and `text`, ignoring differences in whitespace.
///
/// It operates on bytes for speed, because the first hook calls it for every rule file in the root.
fn compute_text_hash(skill_name: &str, text: &str) -> ContentHash {
    let normalized_text = text.trim().bytes().map(|byte| byte.max(b' '));
    let mut bytes: Vec<_> = skill_name.bytes().chain(normalized_text).collect();
    bytes.dedup_by(|next, previous| *next == b' ' && *previous == b' ');
    ContentHash::from_bytes(&bytes)
}

/// Hashes a text together with its activation mode and scope. Adopted items store this value.
pub(super) fn compute_scoped_text_hash(
    text_hash: ContentHash,
    activation_mode: ActivationMode,
    scope: &Scope,
) -> ContentHash {
    ContentHash::from_bytes(format!("{text_hash} {} {scope}", activation_mode.as_str()).as_bytes())
}

/// Splits `text` into front matter and body. Prose between two horizontal rules remains part of the body.
fn split_document(text: &str, layout: RuleLayout) -> FrontMatterDocument<'_> {
    let document = FrontMatterDocument::from_text(text);
    let is_prose = match document.header {
        HeaderState::Unclosed(line_number) => {
            text.lines().nth(line_number).is_none_or(|next_line| next_line.starts_with('#') || !next_line.contains(':'))
        }
        _ => !document.unparsed_lines.is_empty() && (document.fields.is_empty() || layout == RuleLayout::Instructions),
    };
    if !is_prose {
        return document;
    }
    FrontMatterDocument {
        header: HeaderState::Present(0..0),
        body: text.trim_start_matches('\u{feff}'),
        ..FrontMatterDocument::default()
    }
}

/// Removes the block that `pathrule install-hooks` added to `text`.
fn strip_managed_block(text: &str) -> Cow<'_, str> {
    match find_managed_block(text, [MANAGED_BLOCK_START, MANAGED_BLOCK_END]) {
        Ok(Some(block)) => [&text[..block.start], &text[block.end..]].concat().into(),
        _ => text.into(),
    }
}

/// Returns the first line of `text` that has an alphanumeric character, without heading syntax.
fn extract_summary(text: &str) -> Option<String> {
    let line = text.lines().find(|line| line.contains(char::is_alphanumeric))?;
    Some(markdown::parse_heading(line).unwrap_or(line).trim().chars().take(MAX_SUMMARY_CHARS).collect())
}

/// Returns the name by which a user invokes `file`: `deploy` for `.claude/skills/deploy/SKILL.md` or
/// `.cursor/rules/deploy.mdc`.
pub fn get_short_name(file: &str) -> &str {
    let is_generic_name = |name: &str| ["SKILL.md", "RULE.md"].iter().any(|generic| generic.eq_ignore_ascii_case(name));
    let name = file.rsplit('/').find(|name| !is_generic_name(name)).unwrap_or(file);
    let stem = [".instructions.md", ".md", ".mdc", ".txt"].iter().find_map(|extension| {
        let (stem, suffix) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
        suffix.eq_ignore_ascii_case(extension).then_some(stem)
    });
    let stem = stem.unwrap_or(name).trim_start_matches('.');
    if stem.is_empty() { name } else { stem }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::external::formats::iter_rule_locations;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parse_external_item_ignores_line_endings_and_bom(
            text in r#"(---\n)?((globs|paths|applyTo|trigger|description): [a*,{}"é\[\] ]{0,8}\n){0,3}(---\n)?[a# \n]{0,12}"#
        ) {
            for location in iter_rule_locations() {
                let parse_text = |text: &str| {
                    let (item, _) = parse_external_item(location, &WorkspacePath::new_root(), "a.md", text);
                    Item { version: ContentHash(0), ..item }
                };
                prop_assert_eq!(parse_text(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), parse_text(&text));
            }
        }
    }
}
