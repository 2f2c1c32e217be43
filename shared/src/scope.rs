//! The scope of an item: its paths, narrowed by its globs.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::WorkspacePath;

/// The set of files and directories to which an item applies.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The files and directories in scope, with their descendants. Never empty.
    pub paths: Vec<WorkspacePath>,
    /// Patterns, relative to each of `paths`, that narrow the scope.
    pub globs: Vec<Glob>,
}

impl Scope {
    /// Creates a scope of `path` and all its descendants.
    pub fn from_path(path: WorkspacePath) -> Self {
        Self { paths: vec![path], globs: Vec::new() }
    }

    /// Returns the first path, under which the item is listed.
    pub fn get_node_path(&self) -> &WorkspacePath {
        &self.paths[0]
    }

    /// Returns whether the scope includes the root and has no globs.
    pub fn is_whole_workspace(&self) -> bool {
        self.globs.is_empty() && self.paths.iter().any(WorkspacePath::is_root)
    }

    /// Returns whether any glob is not negated. If so, accessing a directory alone does not activate the item.
    pub fn has_include_globs(&self) -> bool {
        self.globs.iter().any(|glob| !glob.is_negated)
    }

    /// Returns whether the file or directory at `target` is in scope.
    pub fn matches_path(&self, target: &WorkspacePath) -> bool {
        self.paths.iter().any(|path| match target.strip_prefix(path) {
            None => false,
            Some("") if path.is_root() => !self.has_include_globs(),
            Some("") => self.matches_globs(target.get_file_name()) || self.matches_globs(""),
            Some(rest) => self.matches_globs(rest),
        })
    }

    /// Finds a glob that starts with one of the paths, which suggests that it was written relative to the workspace
    /// root.
    pub fn find_glob_with_path_prefix(&self) -> Option<(&WorkspacePath, &Glob)> {
        let mut pairs = self.paths.iter().flat_map(|path| self.globs.iter().map(move |glob| (path, glob)));
        pairs.find(|(path, glob)| {
            let rest = glob.pattern.trim_start_matches("**/").strip_prefix(path.as_relative_str());
            !path.is_root() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// Lists the files and directories that the scope names literally: each path, extended by the components of each
    /// include glob that precede its first wildcard. Omits the root.
    pub fn list_named_paths(&self) -> Vec<WorkspacePath> {
        let mut named_paths = self.paths.clone();
        for glob in self.globs.iter().filter(|glob| !glob.is_negated) {
            let names = glob.pattern.split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
            let prefix = names.collect::<Vec<_>>().join("/").replace('\\', "");
            if !prefix.is_empty() {
                let join = |path| WorkspacePath::parse_path(&format!("{path}/{prefix}")).ok();
                named_paths.extend(self.paths.iter().filter_map(join));
            }
        }
        named_paths.retain(|path| !path.is_root());
        named_paths
    }

    fn matches_globs(&self, relative_path: &str) -> bool {
        let normalized_path = (!relative_path.is_ascii()).then(|| relative_path.nfc().collect::<String>());
        let relative_path = normalized_path.as_deref().unwrap_or(relative_path);
        let matches_any = |is_negated| {
            self.globs.iter().any(|glob| glob.is_negated == is_negated && glob.matches_path(relative_path))
        };
        (!self.has_include_globs() || matches_any(false)) && !matches_any(true)
    }
}

impl Default for Scope {
    fn default() -> Self {
        Self::from_path(WorkspacePath::new_root())
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let paths: Vec<_> = self.paths.iter().map(WorkspacePath::as_str).collect();
        f.write_str(&paths.join(", "))?;
        self.globs.iter().try_for_each(|glob| write!(f, " {glob}"))
    }
}

/// A validated glob. Matching requires no compilation, which keeps a cold start fast.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob {
    /// The pattern as written, without surrounding whitespace.
    raw_pattern: Box<str>,
    /// The normalized pattern, without a leading `!`.
    pattern: Box<str>,
    is_negated: bool,
}

/// The error for an invalid glob pattern.
#[derive(Debug, thiserror::Error)]
#[error("`{input}` is not a valid glob: {reason}")]
pub struct ParseGlobError {
    input: String,
    reason: String,
}

impl Glob {
    /// Parses `input`. A leading `!` negates the glob, and a pattern without a `/` matches at any depth.
    ///
    /// Fails if the pattern is empty or malformed, contains `..`, or expands to more than 1,024 alternatives.
    pub fn parse_pattern(input: &str) -> Result<Self, ParseGlobError> {
        let input = input.trim();
        let create_error = |reason: String| ParseGlobError { input: input.into(), reason };
        let (is_negated, rest) = input.strip_prefix('!').map_or((false, input), |rest| (true, rest.trim_start()));
        let mut rest = normalize_separators(rest);
        if !rest.is_ascii() {
            rest = rest.nfc().collect();
        }
        let rest = rest.trim_end_matches('/');
        let pattern = match rest.strip_prefix("./").or(rest.strip_prefix('/')) {
            Some(anchored) => anchored.to_owned(),
            None if rest.contains('/') => rest.to_owned(),
            None => format!("**/{rest}"),
        };
        if rest.is_empty() || pattern.starts_with('!') || pattern.split('/').any(|name| name == "..") {
            return Err(create_error("it matches nothing under its base path".into()));
        }
        fast_glob::validate(&pattern).map_err(|error| create_error(error.to_string()))?;
        if count_alternatives(&pattern) > MAX_ALTERNATIVES {
            return Err(create_error(format!("its braces make more than {MAX_ALTERNATIVES} alternatives")));
        }
        Ok(Self { raw_pattern: input.into(), pattern: pattern.into(), is_negated })
    }

    /// Returns the pattern as written.
    pub fn as_str(&self) -> &str {
        &self.raw_pattern
    }

    /// Returns whether the glob excludes the paths that it matches.
    pub fn is_negated(&self) -> bool {
        self.is_negated
    }

    /// Returns whether the pattern matches `relative_path`. As in `.gitignore`, a match on a directory includes its
    /// descendants. The exception is `dir/*`, by which users mean only the direct children.
    fn matches_path(&self, relative_path: &str) -> bool {
        let is_match = |path: &str| fast_glob::glob_match(&*self.pattern, path);
        let mut ancestors = relative_path.match_indices('/').map(|(end, _)| &relative_path[..end]);
        let last_name = self.pattern.rsplit('/').next().unwrap_or_default();
        let matches_directory_itself =
            self.pattern.strip_suffix("/**").is_some_and(|directory| fast_glob::glob_match(directory, relative_path));
        !relative_path.is_empty()
            && (is_match(relative_path)
                || matches_directory_itself
                || !last_name.starts_with('*') && ancestors.any(is_match))
    }
}

/// Bounds the matching time, since the alternatives are tried sequentially.
const MAX_ALTERNATIVES: usize = 1024;

fn count_alternatives(pattern: &str) -> usize {
    let groups = pattern.split('{').skip(1);
    groups.fold(1, |product: usize, group| product.saturating_mul(group.matches(',').count() + 1))
}

/// Replaces each backslash in `glob` with `/`, unless it escapes a bracket, brace or parenthesis.
fn normalize_separators(glob: &str) -> String {
    let is_escape = |offset: usize| glob[offset + 1..].starts_with(['[', ']', '{', '}', '(', ')']);
    glob.char_indices().map(|(offset, c)| if c == '\\' && !is_escape(offset) { '/' } else { c }).collect()
}

impl TryFrom<String> for Glob {
    type Error = ParseGlobError;

    fn try_from(input: String) -> Result<Self, ParseGlobError> {
        Self::parse_pattern(&input)
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.raw_pattern.into()
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.raw_pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches_scope(path: &str, globs: &[&str], target: &str) -> bool {
        let globs = globs.iter().map(|glob| Glob::parse_pattern(glob).unwrap()).collect();
        Scope { paths: vec![WorkspacePath::parse_path(path).unwrap()], globs }
            .matches_path(&WorkspacePath::parse_path(target).unwrap())
    }

    #[test]
    fn globs_match_relative_to_scope_path() {
        for (globs, target, expected) in [
            (&["*.ts"][..], "web/a/b.ts", true),
            (&["*.ts"], "api/b.ts", false),
            (&["*.ts"], "web", false),
            (&["src/*.ts"], "web/src/b.ts", true),
            (&["src/*.ts"], "web/a/src/b.ts", false),
            (&["src/*"], "web/src/a/b.ts", false),
            (&["./*.ts"], "web/a/b.ts", false),
            (&["src\\**\\*.ts"], "web/src/a/b.ts", true),
            (&["*.{ts,tsx}"], "web/.hidden/b.tsx", true),
            (&["**/*.ts", "!scripts/**"], "web/scripts/b.ts", false),
            (&["!scripts/**", "**/*.ts"], "web/b.ts", true),
            (&["!scripts"], "web/scripts/b.ts", false),
            (&["!scripts/"], "web", true),
            (&["db/**"], "web/db", true),
            (&["tests/"], "web/a/tests/b.ts", true),
            (&["app/\\[id\\]/**"], "web/app/[id]/page.ts", true),
        ] {
            assert_eq!(matches_scope("web", globs, target), expected, "{globs:?} {target}");
        }
        assert!(matches_scope("web/app.ts", &["*.ts"], "web/app.ts"));
    }

    #[test]
    fn scope_matches_across_unicode_normalization_forms() {
        for (written, on_disk) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}")] {
            let file = format!("src/{on_disk}/{on_disk}.ts");
            assert!(matches_scope(&format!("src/{written}"), &[], &file));
            assert!(matches_scope("src", &[&format!("{written}/{written}.*")], &file));
            assert!(!matches_scope("src", &[&format!("!{written}")], &file));
            assert!(!matches_scope(&format!("src/{written}"), &[], "src/cafe/a.ts"));
            assert!(!matches_scope(&format!("src/{written}"), &[], "src"));
        }
    }

    #[test]
    fn parse_pattern_rejects_invalid_globs() {
        for input in ["*.{ts", "[a", "!", "../x/**", &"{a,b,c,d}".repeat(8)] {
            assert!(Glob::parse_pattern(input).is_err(), "{input}");
        }
    }
}
