//! Detects the rules that cannot fire for a reason that the item parser cannot see, because it takes a grammar or the
//! workspace's files.

use std::path::Path;

use ast_grep_core::Language;
use ast_grep_language::SupportLang;
use pathrule_format::front_matter::FrontMatterDocument;
use pathrule_format::lint::{expand_braces, is_file_extension};
use pathrule_format::parse::{self, ParsedItem};
use pathrule_shared::{Item, Kind, Scope, WorkspacePath};
use pathrule_workspace::diagnostic::Diagnostic;

use crate::content::SUPPORTED_LANGUAGES;
use crate::finding::Check;
use crate::matcher::ContentMatcher;
use crate::rules::Rules;

/// Extensions that do not determine a language, so that the file's shebang does.
const SCRIPT_EXTENSIONS: &[&str] = &["cgi", "fcgi", "wsgi", "command", "in", "run"];

/// Parses an item like [`parse::parse_item`], and adds a diagnostic for each `forbid_code` pattern that no file in
/// scope can match.
pub fn parse_and_validate_item(kind: Kind, id: &str, file: &str, text: &str) -> ParsedItem {
    let mut parsed = parse::parse_item(kind, id, file, text);
    if let Some(item) = &parsed.item
        && !item.checks.forbid_code.is_empty()
    {
        for diagnostic in validate_code_patterns(item) {
            parsed.diagnostics.push(locate_diagnostic(diagnostic, item, text, "forbid_code"));
        }
    }
    parsed
}

/// Returns a diagnostic if a glob of the policy rule `item` repeats its `path`, unless that nested directory exists in
/// the workspace at `root`. `text` is the item's file.
pub fn validate_glob_base(root: &Path, item: &Item, text: &str) -> Option<Diagnostic> {
    if !Rules::is_policy_rule(item) {
        return None;
    }
    let (path, glob) = item.scope.find_glob_with_path_prefix()?;
    let nested_path = |base: &WorkspacePath| WorkspacePath::parse_path(&format!("{base}{path}")).ok();
    // A glob that starts with `**/` can match a directory at any depth.
    if glob.as_str().trim_start_matches('!').starts_with("**/")
        || item.scope.paths.iter().filter_map(nested_path).any(|path| path.exists_in_workspace(root))
    {
        return None;
    }
    let message = format!("globs are relative to the path, so `{glob}` looks for {path}{path}, which does not exist");
    Some(locate_diagnostic(Diagnostic::new(message, "take the path out of the glob"), item, text, "globs"))
}

fn locate_diagnostic(diagnostic: Diagnostic, item: &Item, text: &str, key: &str) -> Diagnostic {
    let line = FrontMatterDocument::from_text(text).find_field(key).map(|field| field.line_number);
    Diagnostic { line, ..diagnostic.with_file(&item.file) }
}

fn validate_code_patterns(item: &Item) -> Vec<Diagnostic> {
    let languages = list_scope_languages(&item.scope);
    if languages.is_empty() {
        let message = format!("`forbid_code` supports the language of no file in `{}`", item.scope);
        return vec![Diagnostic::new(message, "use `forbid_text` for these files")];
    }
    let has_call_syntax = languages.iter().any(|language| *language != SupportLang::Bash);
    // `...` is an expression in Python, but a scope that allows every language does not indicate Python.
    let is_python_scope = languages.contains(&SupportLang::Python) && languages != SUPPORTED_LANGUAGES;
    let mut diagnostics = Vec::new();
    for pattern in &item.checks.forbid_code {
        if !is_python_scope && has_ellipsis_placeholder(pattern) {
            let message = format!("`forbid_code: {pattern}` has `...`, which is not a wildcard");
            let hint = "write `$$$ARGS`, or add `globs: '*.py'` to match Python's literal `...`";
            diagnostics.push(Diagnostic::new(message, hint));
            continue;
        }
        if has_call_syntax && is_simple_call(pattern) {
            continue;
        }
        if !ContentMatcher::new(Check::ForbidCode, pattern).is_valid_in_any_language(&languages) {
            let message = format!("`forbid_code: {pattern}` is not one piece of code in any language of its scope");
            diagnostics.push(Diagnostic::new(message, "write one whole expression or statement"));
        }
    }
    diagnostics
}

/// Returns whether `pattern` has `...` as a whole element in parentheses or braces, outside a string literal.
fn has_ellipsis_placeholder(pattern: &str) -> bool {
    // A variadic foreign function in Rust has such a parameter.
    if pattern.contains("extern ") {
        return false;
    }
    let (mut open_brackets, mut open_quote) = (Vec::new(), None);
    let mut characters = pattern.char_indices();
    while let Some((offset, character)) = characters.next() {
        match (open_quote, character) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(quote), _) => open_quote = (character != quote).then_some(quote),
            (None, '"' | '\'' | '`') => open_quote = Some(character),
            (None, '(' | '{' | '[') => open_brackets.push(character),
            (None, ')' | '}' | ']') => _ = open_brackets.pop(),
            (None, _) => {
                let (before, rest) = pattern.split_at(offset);
                if let Some(after) = rest.strip_prefix("...").or(rest.strip_prefix('…'))
                    && matches!(open_brackets.last(), Some('(' | '{'))
                    && before.trim_end().ends_with(['(', '{', ','])
                    && after.trim_start().starts_with([')', '}', ','])
                {
                    return true;
                }
            }
        }
    }
    false
}

/// Returns whether `pattern` has the form `a.b($X, $$$REST)`. Most patterns do, and then loading runs no parser.
fn is_simple_call(pattern: &str) -> bool {
    let is_name = |name: &str| {
        let name = name.trim().trim_start_matches('$');
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    pattern.strip_suffix(')').and_then(|rest| rest.split_once('(')).is_some_and(|(callee, arguments)| {
        callee.split('.').all(is_name) && (matches!(arguments, "" | "$$$") || arguments.split(',').all(is_name))
    })
}

/// Lists the supported languages that a file in `scope` can have.
fn list_scope_languages(scope: &Scope) -> Vec<SupportLang> {
    let mut patterns: Vec<String> =
        scope.globs.iter().filter(|glob| !glob.is_negated()).flat_map(|glob| expand_braces(glob.as_str())).collect();
    if patterns.is_empty() {
        patterns.extend(scope.paths.iter().map(ToString::to_string));
    }
    let mut languages = Vec::new();
    for pattern in &patterns {
        let name = pattern.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let has_wildcard = name.contains('*');
        let is_literal = !extension.is_empty() && extension.chars().all(char::is_alphanumeric);
        // A name without a wildcard, such as `com.example` or `next.js`, may be a directory.
        let is_file = if has_wildcard { is_literal } else { is_file_extension(extension) && extension != "js" };
        if !is_file || SCRIPT_EXTENSIONS.contains(&extension) {
            return SUPPORTED_LANGUAGES.into();
        }
        let language = if extension == "ipynb" { Some(SupportLang::Python) } else { SupportLang::from_path(&name) };
        languages.extend(language.filter(|language| SUPPORTED_LANGUAGES.contains(language)));
    }
    languages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_header(header: &str) -> ParsedItem {
        parse_and_validate_item(Kind::Rule, "id", "id.md", &format!("---\n{header}\n---\n"))
    }

    #[test]
    fn code_pattern_is_validated_against_scope_languages() {
        for (scope, pattern, is_valid) in [
            ("globs: '*.sql'", "drop($X)", false),
            ("globs: '**/*.{md,txt}'", "eval($X)", false),
            ("path: db/schema.sql", "eval($X)", false),
            ("globs: '*.py'", "let $X = $Y; let b = 1;", false),
            ("path: /", "$$$A", false),
            ("path: /", "zzq(...)", false),
            ("globs: '*.ts'", "zzq(...)", false),
            ("globs: '*.ts'", "zzq($X, ...)", false),
            ("globs: '*.ts'", "if ($X) { ... }", false),
            ("globs: '*.rs'", "dbg!(…)", false),
            ("globs: '*.py'", "f(...)", true),
            ("globs: '*.ts'", "f(...$X)", true),
            ("globs: '*.ts'", "f(\"(...)\")", true),
            ("globs: '*.go'", "f($X...)", true),
            ("path: /", "$X[0, ..., 1]", true),
            ("globs: '*.{sql,ts}'", "eval($X)", true),
            ("globs: '*.ipynb'", "import $X", true),
            ("globs: 'bin/*'", "eval($X)", true),
            ("globs: '*.[jt]s'", "eval($X)", true),
            ("globs: '*.rs'", "$X.unwrap()", true),
            ("globs: '*.rs'", "dbg!($$$)", true),
            ("globs: '*.ts'", "$X as any", true),
            ("path: packages/next.js", "$X as any", true),
            ("path: src/com.example", "System.out", true),
        ] {
            let diagnostics = parse_header(&format!("{scope}\nforbid_code: '{pattern}'")).diagnostics;
            let lines: Vec<_> = diagnostics.iter().filter_map(|diagnostic| diagnostic.line).collect();
            assert_eq!(lines, if is_valid { vec![] } else { vec![3] }, "{scope} {pattern}: {diagnostics:?}");
        }
    }

    #[test]
    fn glob_that_repeats_path_is_valid_only_if_nested_directory_exists() {
        let root = tempfile::tempdir().unwrap();
        let item = parse_header("path: web\nglobs: web/**\nread_only: true").item.unwrap();
        assert!(validate_glob_base(root.path(), &item, "").is_some());
        std::fs::create_dir_all(root.path().join("web/web")).unwrap();
        assert_eq!(validate_glob_base(root.path(), &item, ""), None);
    }
}
