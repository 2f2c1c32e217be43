//! Parses the text of an item file into an [`Item`] and its diagnostics.

use std::str::FromStr;

use pathrule_shared::item::{Checks, ContentHash, Enforcement, ParseEnumError};
use pathrule_shared::scope::Glob;
use pathrule_shared::{Item, Kind, WorkspacePath};
use pathrule_workspace::diagnostic::{Diagnostic, find_closest_match};

use crate::checks::validate_check;
use crate::front_matter::{FrontMatterDocument, FrontMatterField, HeaderState, normalize_key, strip_comment};
use crate::keys::{
    AMBIGUOUS_SCOPE_SYNONYMS, METADATA_KEYS, SCOPE_KEYS, SCOPE_SYNONYMS, find_known_key, iter_known_keys,
};
use crate::markdown::find_first_heading;
use crate::rule_keys::{KeyValue, ListSyntax, find_rule_key};
use crate::text::collapse_whitespace;
use crate::{baseline, lint};

/// The result of parsing an item file.
#[derive(Debug, Default)]
pub struct ParsedItem {
    /// The item. `None` for a README, for an empty file, and for an invalid scope, with which the item would apply to
    /// the wrong paths.
    pub item: Option<Item>,
    /// The errors found in the file.
    pub diagnostics: Vec<Diagnostic>,
}

/// The suffix of the message of a diagnostic that invalidates the item's scope.
pub const ITEM_DISABLED_SUFFIX: &str = ", so the item is not in use";

/// Parses `text` as the item `id` of `kind`. `file` is the path that the item and its diagnostics report.
pub fn parse_item(kind: Kind, id: &str, file: &str, text: &str) -> ParsedItem {
    let document = FrontMatterDocument::from_text(text);
    if document.header == HeaderState::Absent && id.rsplit(['/', ':']).next() == Some("README") {
        return ParsedItem::default();
    }
    if document.header == HeaderState::Absent && document.body.trim().is_empty() {
        return ParsedItem {
            item: None,
            diagnostics: vec![Diagnostic::new("the file is empty", "write it, or remove it").with_file(file)],
        };
    }
    let (body, version) = (document.get_normalized_body(), ContentHash::from_bytes(text.as_bytes()));
    let item = Item { id: id.into(), kind, body, file: file.into(), version, ..Item::default() };
    let mut parser = ItemParser { item, diagnostics: Vec::new(), is_scope_valid: true, enforcement: None };
    parser.parse_document(&document);

    let ItemParser { mut item, mut diagnostics, is_scope_valid, enforcement } = parser;
    if kind == Kind::Rule {
        let default_enforcement = if item.checks.is_empty() { Enforcement::Advisory } else { Enforcement::Strict };
        item.enforcement = enforcement.unwrap_or(default_enforcement);
        // An invalid key is omitted, which would make the others seem to lack it.
        if diagnostics.is_empty() {
            for (key, diagnostic) in lint::lint_key_combinations(&item) {
                diagnostics
                    .push(Diagnostic { line: document.find_field(key).map(|field| field.line_number), ..diagnostic });
            }
        }
    }
    if item.title.is_empty() {
        item.title = find_first_heading(&item.body).unwrap_or(id).into();
    }
    let diagnostics = diagnostics.into_iter().map(|diagnostic| diagnostic.with_file(file)).collect();
    ParsedItem { item: is_scope_valid.then_some(item), diagnostics }
}

struct ItemParser {
    item: Item,
    diagnostics: Vec<Diagnostic>,
    is_scope_valid: bool,
    enforcement: Option<Enforcement>,
}

impl ItemParser {
    fn parse_document(&mut self, document: &FrontMatterDocument) {
        if let Some(diagnostic) =
            detect_misplaced_header(document, |key| iter_known_keys().any(|known_key| known_key == key))
        {
            return self.report_diagnostic("path", diagnostic);
        }
        if let Some(diagnostic) = detect_unfenced_keys(document) {
            return self.report_diagnostic("path", diagnostic);
        }
        for &(line, text) in &document.unparsed_lines {
            let first_word = text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            let diagnostic =
                Diagnostic::new("this line is not `key: value`", "add a colon, or move it below the second `---`");
            self.report_diagnostic(
                find_known_key(&normalize_key(first_word)).unwrap_or_default(),
                diagnostic.with_line(line),
            );
        }
        let mut seen_keys = Vec::new();
        for field in &document.fields {
            self.report_nested_keys(field);
            match find_known_key(&field.normalized_key) {
                Some(key) if seen_keys.contains(&key) && find_rule_key(key).is_none() => {
                    self.report_diagnostic(
                        key,
                        field.create_diagnostic(format!("`{key}` is given twice"), "keep one of them"),
                    );
                }
                Some(key) => {
                    seen_keys.push(key);
                    if let Err(diagnostic) = self.parse_field(key, field) {
                        self.report_diagnostic(key, diagnostic);
                    }
                }
                None => self.report_misspelled_key(document, field),
            }
        }
    }

    /// Records `diagnostic` for the field `key`, and disables the item if that field defines the scope.
    fn report_diagnostic(&mut self, key: &str, mut diagnostic: Diagnostic) {
        // Without its scope or its condition, a rule would apply far too widely.
        if SCOPE_KEYS.contains(&key) || key.starts_with("when_") {
            self.is_scope_valid = false;
            diagnostic.message.push_str(ITEM_DISABLED_SUFFIX);
        }
        self.diagnostics.push(diagnostic);
    }

    fn parse_field(&mut self, key: &str, field: &FrontMatterField) -> Result<(), Diagnostic> {
        let item = &mut self.item;
        match key {
            "title" | "name" if key == "title" || item.title.is_empty() => {
                if let Some(title) = field.parse_text()? {
                    item.title = collapse_whitespace(&title);
                }
            }
            "name" => {}
            "description" => item.description = field.parse_text()?.map(|text| collapse_whitespace(&text)),
            "path" => {
                let mut paths = parse_list_field(field, parse_scope_path)?;
                paths.dedup();
                if !paths.is_empty() {
                    item.scope.paths = paths;
                }
                let diagnostic = item.scope.paths.iter().find_map(lint::lint_path);
                self.diagnostics.extend(diagnostic.map(|diagnostic| diagnostic.with_line(field.line_number)));
            }
            "globs" => {
                item.scope.globs = parse_list_field(field, parse_glob)?;
                // The item stays in use, since its other globs may match.
                let diagnostic = lint::lint_globs(&item.scope.globs);
                self.diagnostics.extend(diagnostic.map(|diagnostic| diagnostic.with_line(field.line_number)));
            }
            "sources" => item.sources = parse_list_field(field, parse_source_path)?,
            "adopted" => item.adopted = field.parse_word()?.and_then(|hash| hash.parse().ok()),
            "adopted_from" => item.adopted_from = field.parse_word()?,
            "baseline" => {
                item.baseline =
                    field.parse_list()?.iter().flat_map(|entry| baseline::parse_baseline_entry(entry)).collect()
            }
            "priority" => item.priority = parse_enum_field(field)?.unwrap_or_default(),
            _ if item.kind != Kind::Rule => {
                let message = format!("`{key}` has no effect in a {}", item.kind);
                return Err(field.create_diagnostic(message, "move the file to .pathrule/rules/"));
            }
            "enforcement" => self.enforcement = parse_enum_field(field)?,
            _ => parse_checks(key, field, &mut item.checks)?,
        }
        Ok(())
    }

    /// Reports each check or scope key of a rule that is indented under `field`, and is therefore part of its value.
    fn report_nested_keys(&mut self, field: &FrontMatterField) {
        if self.item.kind != Kind::Rule {
            return;
        }
        for (nested_key, line_number, is_sequence_entry) in field.list_nested_keys() {
            let Some(key) = find_known_key(&nested_key) else { continue };
            let parent_key = find_known_key(&field.normalized_key);
            let has_scope_parent = parent_key.is_some_and(|parent_key| SCOPE_KEYS.contains(&parent_key));
            // An entry of a check is a pattern, and a user-defined mapping may have its own `path`.
            let is_pattern = is_sequence_entry && parent_key.is_some() && !has_scope_parent;
            let is_scope = SCOPE_KEYS.contains(&key)
                && (has_scope_parent
                    || parent_key.is_some_and(|key| find_rule_key(key).is_some())
                    || field.normalized_key == "scope");
            if !is_pattern && (is_scope || find_rule_key(key).is_some()) {
                let message =
                    format!("`{key}` is indented under `{}`, and is read as part of its value", field.raw_key);
                let diagnostic = Diagnostic::new(message, format!("start the line with `{key}:`, without indentation"));
                self.report_diagnostic(if has_scope_parent { "path" } else { key }, diagnostic.with_line(line_number));
            }
        }
    }

    /// Reports `field` if its key is a synonym or a typo of a known key. Other unknown keys are user-defined and
    /// allowed.
    fn report_misspelled_key(&mut self, document: &FrontMatterDocument, field: &FrontMatterField) {
        let has_scope = SCOPE_KEYS.iter().any(|key| document.find_field(key).is_some());
        let value_contains =
            |character| field.parse_list().is_ok_and(|values| values.iter().any(|value| value.contains(character)));
        let may_be_scope = !has_scope && AMBIGUOUS_SCOPE_SYNONYMS.contains(&field.normalized_key.as_str());
        let synonym = match SCOPE_SYNONYMS.iter().find(|(synonym, _)| *synonym == field.normalized_key) {
            Some((_, key)) if !has_scope || value_contains('*') => Some(*key),
            None if may_be_scope && value_contains('*') => Some("globs"),
            None if may_be_scope && value_contains('/') => Some("path"),
            _ => None,
        };
        if let Some(key) = synonym.or_else(|| find_closest_match(&field.raw_key.to_lowercase(), iter_known_keys()))
            && (document.find_field(key).is_none() || find_rule_key(key).is_some())
        {
            let message = format!("unknown key `{}` is probably meant as `{key}`", field.raw_key);
            self.report_diagnostic(key, field.create_diagnostic(message, format!("rename it to `{key}`")));
        } else if self.item.kind == Kind::Rule
            && let Some((prefix, diagnostic)) = lint::lint_unknown_key(field.raw_key)
        {
            self.report_diagnostic(&format!("{prefix}_"), diagnostic.with_line(field.line_number));
        }
    }
}

/// Returns a diagnostic if the front matter of `document` is unclosed, or if a key accepted by `is_known_key` and a
/// later `---` occur in its first 16 lines without an opening fence at the top.
pub fn detect_misplaced_header(document: &FrontMatterDocument, is_known_key: fn(&str) -> bool) -> Option<Diagnostic> {
    const MAX_SEARCHED_LINES: usize = 16;
    match document.header {
        HeaderState::Present(_) => None,
        HeaderState::Unclosed(line) => Some(
            Diagnostic::new("the front matter is not closed", "add a line with `---` below the keys").with_line(line),
        ),
        HeaderState::Absent => {
            let lines = || document.body.lines().take(MAX_SEARCHED_LINES).take_while(|line| !line.starts_with("```"));
            let is_key = |line: &str| line.split_once(':').is_some_and(|(key, _)| is_known_key(key));
            let index = lines().position(is_key)?;
            lines()
                .skip(index)
                .any(|line| line.trim_end() == "---")
                .then(|| create_unfenced_diagnostic().with_line(index + 1))
        }
    }
}

/// Returns a diagnostic if `document` starts with a scope or check key, and its opening fence is missing or malformed.
fn detect_unfenced_keys(document: &FrontMatterDocument) -> Option<Diagnostic> {
    if document.header != HeaderState::Absent {
        return None;
    }
    let lines = document.body.lines().zip(1..);
    let opening = lines.skip_while(|(line, _)| !line.contains(char::is_alphanumeric));
    let mut keys =
        opening.map_while(|(line, number)| Some((find_known_key(&line.split_once(':')?.0.replace('_', ""))?, number)));
    let (_, line) = keys.find(|(key, _)| !METADATA_KEYS.contains(key))?;
    Some(create_unfenced_diagnostic().with_line(line))
}

fn create_unfenced_diagnostic() -> Diagnostic {
    Diagnostic::new("these keys are not front matter", "start the file with `---`, the keys, and `---`")
}

/// Appends the valid patterns of `field` to `checks`, and returns the diagnostic of the first invalid one.
fn parse_checks(key: &str, field: &FrontMatterField, checks: &mut Checks) -> Result<(), Diagnostic> {
    let (syntax, patterns) = match find_rule_key(key).map(|key| key.value) {
        Some(KeyValue::List(syntax, _, get_list)) => (syntax, get_list(checks)),
        Some(KeyValue::Flag(_, get_flag)) => {
            return field.parse_bool().map(|flag| *get_flag(checks) = flag.unwrap_or_default());
        }
        Some(KeyValue::ReadOnly) => return parse_read_only(field, checks),
        Some(KeyValue::LineCount) => return parse_line_count(field).map(|count| checks.max_lines = count),
        None => return Ok(()),
    };
    let raw_value = field.get_raw_value();
    let is_regex = syntax == ListSyntax::Regex;
    let values = match syntax {
        ListSyntax::Glob | ListSyntax::Tool => field.parse_comma_list()?,
        ListSyntax::Regex if lint::is_character_class(raw_value) => vec![raw_value.into()],
        _ => field.parse_list()?,
    };
    let mut result = Ok(());
    // A command's comment is removed. In a regex or in code, ` #` is ambiguous.
    let is_ambiguous = |value: &&str| value.starts_with("# ") || lint::has_trailing_comment(value);
    if (is_regex || syntax == ListSyntax::Code) && field.list_plain_scalars().iter().any(is_ambiguous) {
        let message = format!("`{key}` has a `#` that may start a comment or be part of the pattern");
        result = Err(field.create_diagnostic(message, "put the pattern in single quotes, and any comment after them"));
    } else if syntax != ListSyntax::Text && values.is_empty() && raw_value.starts_with(['"', '\'']) {
        result = Err(field.create_diagnostic(format!("`{key}` is empty"), "write a pattern, or remove the key"));
    }
    for value in values {
        let is_command = matches!(syntax, ListSyntax::Command | ListSyntax::Commands);
        let value = if is_command { strip_comment(&value).to_owned() } else { value };
        match validate_check(key, &value) {
            Ok(()) if is_regex && lint::matches_every_text(&value) => {
                let message = format!("`{key}: {value}` matches the empty string, and therefore every text");
                let hint = r"require at least one character: write + for *, and \| to match a vertical bar";
                result = result.and(Err(field.create_diagnostic(message, hint)));
            }
            // A suspicious pattern stays enforced, since it may be intended literally.
            Ok(()) => {
                if let Some(diagnostic) = lint::lint_check_pattern(key, syntax, &value) {
                    result = result.and(Err(diagnostic.with_line(field.line_number)));
                }
                patterns.push(value);
            }
            Err(reason) => {
                let hint = if is_regex {
                    r"it is a regex: write \( to match a parenthesis, and \. for a dot"
                } else {
                    "docs/rules.md has this check's syntax"
                };
                result = result.and(Err(field.create_diagnostic(format!("`{key}` is not valid: {reason}"), hint)));
            }
        }
    }
    result
}

fn parse_read_only(field: &FrontMatterField, checks: &mut Checks) -> Result<(), Diagnostic> {
    checks.read_only_existing = field.parse_word()?.is_some_and(|word| word.eq_ignore_ascii_case("existing"));
    checks.read_only = checks.read_only_existing || field.parse_bool()?.unwrap_or_default();
    Ok(())
}

fn parse_line_count(field: &FrontMatterField) -> Result<Option<usize>, Diagnostic> {
    let Some(word) = field.parse_word()? else { return Ok(None) };
    match word.replace([',', '_'], "").parse() {
        Ok(count) if count > 0 => Ok(Some(count)),
        _ => Err(field.create_diagnostic(
            format!("`max_lines: {word}` is not a whole number above zero"),
            "write `max_lines: 800`",
        )),
    }
}

fn parse_list_field<T>(
    field: &FrontMatterField,
    parse_entry: fn(&str) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    field
        .parse_comma_list()?
        .iter()
        .map(|input| parse_entry(input).map_err(|diagnostic| diagnostic.with_line(field.line_number)))
        .collect()
}

fn parse_enum_field<T: FromStr<Err = ParseEnumError>>(field: &FrontMatterField) -> Result<Option<T>, Diagnostic> {
    field.parse_word()?.map(|word| word.parse()).transpose().map_err(|error: ParseEnumError| {
        let example = find_closest_match(&error.input.to_lowercase(), error.allowed_values.iter().copied())
            .unwrap_or(error.allowed_values[0]);
        field
            .create_diagnostic(format!("`{}`: {error}", field.raw_key), format!("write `{}: {example}`", field.raw_key))
    })
}

fn parse_workspace_path(input: &str) -> Result<WorkspacePath, Diagnostic> {
    WorkspacePath::parse_path(input)
        .map_err(|error| Diagnostic::new(error.to_string(), "write it from the workspace's root, as in /web"))
}

/// Parses one entry of `path`, dropping a trailing `/**`. Fails if `input` contains another wildcard or is outside the
/// workspace.
pub fn parse_scope_path(input: &str) -> Result<WorkspacePath, Diagnostic> {
    let path = parse_workspace_path(input)?;
    let literal = path.as_str().strip_suffix("/**").unwrap_or(path.as_str());
    if literal.contains('*') {
        let hint = "`path` is a plain directory or file; put patterns in `globs`";
        return Err(Diagnostic::new(format!("the path `{input}` contains a wildcard"), hint));
    }
    parse_workspace_path(literal)
}

/// Parses one entry of `sources`. Rejects a wildcard, which would be treated as the name of a deleted file.
fn parse_source_path(input: &str) -> Result<WorkspacePath, Diagnostic> {
    if input.contains('*') {
        return Err(Diagnostic::new(
            format!("the source `{input}` contains a wildcard"),
            "name each file in `sources`",
        ));
    }
    parse_workspace_path(input)
}

/// Parses one entry of `globs`. Fails if `input` is not a valid glob.
pub fn parse_glob(input: &str) -> Result<Glob, Diagnostic> {
    Glob::parse_pattern(input)
        .map_err(|error| Diagnostic::new(error.to_string(), "write globs like `**/*.ts` or `!scripts/**`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_test_rule(text: &str) -> ParsedItem {
        parse_item(Kind::Rule, "id", "id.md", text)
    }

    #[test]
    fn formatting_variants_parse_to_same_item() {
        let parse_unversioned = |text: &str| {
            let parsed = parse_test_rule(text);
            assert_eq!(parsed.diagnostics, [], "{text}");
            Item { version: ContentHash(0), ..parsed.item.unwrap() }
        };
        let canonical =
            "---\ntitle: 'Logs: how'\npath: /app\nglobs: ['*.ts']\npriority: high\nforbid_text: x\n---\nOne\nTwo\n";
        for variant in [
            canonical.replace('\n', "\r\n"),
            format!("\u{feff}\n{canonical}\n\n"),
            canonical.replace("---\n", "---  \n\n"),
            canonical.replace("'Logs: how'", "Logs: how").replace("['*.ts']", "*.ts"),
            canonical.replace("path", "Path").replace("high", "HIGH # for now").replace("forbid_text", "forbidText"),
            canonical.replace("/app", "app/"),
            canonical.replace("path", " path").replace("priority", " priority"),
            canonical.replace("/app", ".\\app"),
            canonical.replace("/app", "app/**"),
            canonical.replace("title", "tags: [a, b]\nowner:\n  team: web\ntitle"),
        ] {
            assert_eq!(parse_unversioned(&variant), parse_unversioned(canonical), "{variant}");
        }
        assert_eq!(parse_unversioned(canonical).enforcement, Enforcement::Strict);
    }

    #[test]
    fn description_ends_at_known_key_and_readme_is_skipped() {
        let item =
            parse_test_rule("---\ndescription: Logs.\n  Note: all\n path: web\nscope: project\n---\n").item.unwrap();
        assert_eq!(
            (item.description.unwrap().as_str(), item.scope.get_node_path().as_str()),
            ("Logs. Note: all", "/web")
        );
        assert!(parse_item(Kind::Rule, "README", "README.md", "About this directory.").item.is_none());
    }

    #[test]
    fn title_defaults_to_first_heading_then_id() {
        assert_eq!(parse_test_rule("```sh\n# comment\n```\n## Real\n").item.unwrap().title, "Real");
        assert_eq!(parse_test_rule("Text").item.unwrap().title, "id");
    }

    #[test]
    fn invalid_scope_disables_item() {
        for (text, line, expected_message) in [
            ("---\ntitle: A\npth: /web\n---\n", 3, "`path`"),
            ("---\napplyTo: '*.ts'\n---\n", 2, "`globs`"),
            ("---\npath: src/*.ts\n---\n", 2, "wildcard"),
            ("---\npath: ../up\n---\n", 2, "leaves the workspace"),
            ("---\npath: web\napplyTo: '*.ts'\n---\n", 3, "`globs`"),
            ("---\nscope: /web\n---\n", 2, "`path`"),
            ("---\nfiles: [web/**]\n---\n", 2, "`globs`"),
            ("--\ntitle: A\npath: /web\n--\nText", 3, "not front matter"),
            ("path: /web\n\nText", 1, "not front matter"),
            ("\n", 0, "empty"),
            ("---\npath /web\n---\n", 2, "key: value"),
            ("---\npath: /a\npath: /b\n---\n", 3, "twice"),
            ("---\nglobs: *.{ts\n---\n", 2, "not a valid glob"),
            ("\n---\npath: /web\nText", 2, "not closed"),
            ("# Title\n---\npath: /web\n---\n", 3, "not front matter"),
        ] {
            let ParsedItem { item, diagnostics } = parse_test_rule(text);
            assert_eq!((item, diagnostics[0].line.unwrap_or(0)), (None, line), "{text}");
            assert!(diagnostics[0].message.contains(expected_message), "{diagnostics:?}");
        }
    }

    #[test]
    fn invalid_field_does_not_disable_other_checks() {
        let parsed =
            parse_test_rule("---\nforbid_text: ['(', ok]\npriority: hihg\nforbid_comand: rm\nread_only: yes\n---\n");
        assert_eq!(parsed.diagnostics.iter().map(|diagnostic| diagnostic.line.unwrap()).collect::<Vec<_>>(), [2, 3, 4]);
        assert_eq!(parsed.diagnostics[1].hint, "write `priority: high`");
        let checks = parsed.item.unwrap().checks;
        assert_eq!((checks.forbid_text, checks.read_only), (vec!["ok".into()], true));
    }
}
