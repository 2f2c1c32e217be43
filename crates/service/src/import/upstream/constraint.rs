//! Converts upstream constraints to `forbid_text` and `read_only` checks.

use pathrule_format::checks::validate_check;
use pathrule_format::parse::{parse_glob, parse_scope_path};
use pathrule_format::text::collapse_whitespace;
use pathrule_shared::Scope;
use serde::Deserialize;

use crate::import::pending_item::PendingItem;

/// One element of the JSON array in upstream's `rules.constraints` column.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct UpstreamConstraint {
    mode: String,
    status: String,
    authority: String,
    message: Option<String>,
    #[serde(rename = "match")]
    regex: Option<UpstreamRegex>,
    path: Option<UpstreamPathFilter>,
}

/// A JavaScript regular expression.
#[derive(Deserialize)]
struct UpstreamRegex {
    pattern: String,
    flags: Option<String>,
}

/// The files to which a constraint is restricted.
#[derive(Deserialize)]
struct UpstreamPathFilter {
    scope_path: Option<String>,
    file_extensions: Option<Vec<String>>,
}

impl UpstreamConstraint {
    /// Returns whether this is an active prohibition that a user set.
    pub fn is_enforced(&self) -> bool {
        self.mode == "forbid" && self.status == "active" && self.authority == "human"
    }

    /// Adds this constraint as a check to `pending_items[0]`, or to a new rule appended to `pending_items` if its scope
    /// differs. The error is the reason why it cannot be converted.
    pub fn add_to_pending_items(&self, pending_items: &mut Vec<PendingItem>) -> Result<(), String> {
        let primary_item = &pending_items[0];
        let pattern = self.regex.as_ref().map(UpstreamRegex::to_native_pattern).transpose()?;
        let scope = self.path.as_ref().map(|filter| filter.narrow_scope(&primary_item.scope)).transpose()?;
        let rule = match scope {
            None if pattern.is_none() => return Err("it names neither a pattern nor a path".into()),
            Some(scope) if scope != primary_item.scope => {
                let rule = PendingItem {
                    kind: primary_item.kind,
                    title: format!("{} (check {})", primary_item.title, pending_items.len()),
                    scope,
                    source_hash: primary_item.source_hash,
                    priority: primary_item.priority,
                    ..PendingItem::default()
                };
                pending_items.push_mut(rule)
            }
            _ => &mut pending_items[0],
        };
        match pattern {
            Some(pattern) => rule.forbid_text.push(pattern),
            None => rule.read_only = true,
        }
        if let Some(message) = &self.message
            && !rule.body.contains(message)
        {
            rule.body = format!("{}\n\n{message}", rule.body.trim_end()).trim_start_matches('\n').into();
        }
        Ok(())
    }
}

impl UpstreamRegex {
    /// Converts to a `forbid_text` pattern, whose syntax differs only in having inline flags. Fails for look-around and
    /// back-references.
    fn to_native_pattern(&self) -> Result<String, String> {
        let flags: String = self.flags.as_deref().unwrap_or_default().matches(['i', 'm', 's']).collect();
        let pattern = if flags.is_empty() { self.pattern.clone() } else { format!("(?{flags}){}", self.pattern) };
        validate_check("forbid_text", &pattern)
            .map_err(|reason| format!("`{pattern}`: {}", collapse_whitespace(&reason)))?;
        Ok(pattern)
    }
}

impl UpstreamPathFilter {
    /// Returns the intersection of the paths of `scope` with `scope_path`, or `scope_path` if they are disjoint, with one
    /// glob for each of `file_extensions`.
    fn narrow_scope(&self, scope: &Scope) -> Result<Scope, String> {
        let raw_path = self.scope_path.as_deref().filter(|raw_path| !raw_path.trim().is_empty());
        let filter_path = raw_path.map(parse_scope_path).transpose().map_err(|diagnostic| diagnostic.message)?;
        let mut globs = Vec::new();
        for raw_extension in self.file_extensions.as_deref().unwrap_or_default() {
            let extension = raw_extension.trim_start_matches(['*', '.']);
            globs.push(parse_glob(&format!("*.{extension}")).map_err(|diagnostic| diagnostic.message)?);
        }
        let mut paths = Vec::new();
        for path in &scope.paths {
            match &filter_path {
                Some(filter_path) if path.contains_path(filter_path) => paths.push(filter_path.clone()),
                Some(filter_path) if !filter_path.contains_path(path) => {}
                _ => paths.push(path.clone()),
            }
        }
        paths.dedup();
        if paths.is_empty()
            && let Some(filter_path) = filter_path
        {
            paths.push(filter_path);
        }
        Ok(Scope { paths, globs })
    }
}
