//! Derives the paths at which an example is evaluated as a file.

use pathrule_format::lint::{expand_braces, is_file_extension};
use pathrule_shared::{Item, WorkspacePath};

/// One extension for each language that `forbid_code` supports.
const CODE_EXTENSIONS: &[&str] = &["ts", "tsx", "js", "py", "rs", "go", "java", "sh"];
const FILE_STEM: &str = "example";

/// Lists paths in the scope of `rule`, one for each file type that its checks distinguish. Empty if none can be derived.
pub(super) fn derive_file_paths(rule: &Item) -> Vec<WorkspacePath> {
    let scope = &rule.scope;
    let globs = scope.globs.iter().filter(|glob| !glob.is_negated());
    let mut patterns: Vec<_> = globs.flat_map(|glob| expand_braces(glob.as_str())).collect();
    if patterns.is_empty() {
        patterns.push(String::new());
    }
    let mut paths: Vec<WorkspacePath> = Vec::new();
    for base in &scope.paths {
        for pattern in &patterns {
            let name = format!("{base}/{}", instantiate_glob(pattern));
            let name = name.trim_end_matches('/');
            let extension = name.rsplit('/').next().and_then(|file_name| file_name.rsplit_once('.'));
            let mut candidates = Vec::new();
            // Otherwise the name may be a directory, such as `next.js`.
            if !extension.is_some_and(|(_, extension)| is_file_extension(extension) && extension != "js") {
                let stem = if pattern.ends_with('*') { name.into() } else { format!("{name}/{FILE_STEM}") };
                candidates.extend(CODE_EXTENSIONS.iter().map(|extension| format!("{stem}.{extension}")));
            }
            candidates.insert(if extension.is_some() { 0 } else { candidates.len() }, name.into());
            for path in candidates.iter().filter_map(|candidate| WorkspacePath::parse_path(candidate).ok()) {
                let is_duplicate = paths.iter().any(|other| get_extension(other) == get_extension(&path));
                if !path.is_root() && !is_duplicate && scope.matches_path(&path) {
                    paths.push(path);
                }
            }
        }
    }
    if rule.checks.forbid_code.is_empty() {
        paths.truncate(1);
    }
    paths
}

fn get_extension(path: &WorkspacePath) -> Option<&str> {
    Some(path.get_file_name().rsplit_once('.')?.1)
}

/// Replaces each wildcard and character class of `pattern`, a glob without braces, with text that it matches.
fn instantiate_glob(pattern: &str) -> String {
    let pattern = pattern.replace("**/", "").replace("**", "*");
    let mut characters = pattern.chars();
    let mut name = String::new();
    while let Some(character) = characters.next() {
        match character {
            '*' => name.push_str(FILE_STEM),
            '?' => name.push('x'),
            '\\' => name.extend(characters.next()),
            '[' => {
                let first_member = characters.next().unwrap_or('x');
                characters.find(|&member| member == ']');
                name.push(if matches!(first_member, '!' | '^') { '~' } else { first_member });
            }
            _ => name.push(character),
        }
    }
    name
}
