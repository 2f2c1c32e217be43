//! The front-matter keys of an item file.

use crate::rule_keys::RULE_KEYS;

/// The keys that define an item's scope.
pub(crate) const SCOPE_KEYS: &[&str] = &["path", "globs"];
/// The keys that define neither the scope nor a check.
pub(crate) const METADATA_KEYS: &[&str] =
    &["title", "name", "description", "priority", "enforcement", "sources", "baseline", "adopted", "adopted_from"];
/// Other tools' scope keys, normalized, each with its Pathrule equivalent. Ignoring one would make the item apply to
/// the whole workspace.
pub(crate) const SCOPE_SYNONYMS: &[(&str, &str)] =
    &[("applyto", "globs"), ("appliesto", "globs"), ("nodepath", "path"), ("folder", "path"), ("directory", "path")];
/// Keys that count as scope synonyms only if their value is a path or a glob. Otherwise they are user-defined.
pub(crate) const AMBIGUOUS_SCOPE_SYNONYMS: &[&str] =
    &["scope", "dir", "files", "include", "includes", "pattern", "patterns"];

/// Iterates over every key that Pathrule defines.
pub(crate) fn iter_known_keys() -> impl Iterator<Item = &'static str> {
    [SCOPE_KEYS, METADATA_KEYS].into_iter().flatten().copied().chain(RULE_KEYS.iter().map(|key| key.name))
}

/// Returns the canonical spelling of `normalized_key`, or `None` if Pathrule does not define it.
pub(crate) fn find_known_key(normalized_key: &str) -> Option<&'static str> {
    iter_known_keys().find(|key| key.bytes().filter(|&byte| byte != b'_').eq(normalized_key.bytes()))
}
