//! Applies a [`Patch`] to the text of an item file, and preserves the file's other keys, comments and line endings.

use pathrule_format::front_matter::{FrontMatterDocument, HeaderState};
use pathrule_shared::{Kind, limits};

use super::body_edit::apply_body_edit;
use super::front_matter_edit::{ensure_header, replace_field, set_front_matter_key};
use super::line_endings::{convert_line_endings, detect_line_ending};
use crate::types::{BodyEdit, Patch, Result, ServiceError};

/// The maximum number of front matter keys that one change sets.
const MAX_KEYS: usize = 64;

/// Applies `patch` to `text`, the content of an item file of `kind`. The result is not validated as an item.
///
/// Fails with `InvalidArgs` if an edit cannot be applied, `patch` sets more than 64 keys, or the text exceeds 1 MiB.
pub fn apply_patch(kind: Kind, text: &str, patch: &Patch) -> Result<String> {
    let line_ending =
        detect_line_ending(if text.is_empty() { patch.text.as_deref().unwrap_or_default() } else { text });
    let mut text = match &patch.text {
        // A browser form or an external editor may have converted every line ending.
        Some(new_text) if detect_line_ending(new_text) != line_ending => convert_line_endings(new_text, line_ending),
        Some(new_text) => new_text.clone(),
        None => text.into(),
    };
    check_key_count(patch.keys.len())?;
    if let Some(edit) = &patch.body {
        text = edit_document_body(kind, text, edit, line_ending)?;
    }
    for (name, value) in &patch.keys {
        check_size(&text)?;
        check_size(&value.to_string())?;
        text = set_front_matter_key(kind, text, name, value, line_ending)?;
    }
    check_size(&text)?;
    Ok(text)
}

fn check_size(text: &str) -> Result<()> {
    if text.len() > limits::MAX_ITEM_BYTES {
        return Err(ServiceError::invalid_arguments(
            "the item is past the limit of 1 MiB; split it, or link to the long part",
        ));
    }
    Ok(())
}

fn check_key_count(key_count: usize) -> Result<()> {
    if key_count > MAX_KEYS {
        return Err(ServiceError::invalid_arguments(format!("one change is limited to {MAX_KEYS} keys")));
    }
    Ok(())
}

/// Applies `edit` to the body of the file `text`.
///
/// A file without front matter gets an empty header if its new body would otherwise be parsed as front matter.
fn edit_document_body(kind: Kind, text: String, edit: &BodyEdit, line_ending: &str) -> Result<String> {
    let had_header = has_header(&text);
    let mut text = ensure_header(text, line_ending)?;
    let mut edit = edit.clone();
    // Callers often pass a whole SKILL.md as a skill's body. Its front matter is merged into the file's.
    if kind == Kind::Skill
        && let BodyEdit::Replace { text: replacement } = &mut edit
    {
        check_size(replacement)?;
        let embedded = FrontMatterDocument::from_text(replacement);
        check_key_count(embedded.fields.len())?;
        if !embedded.fields.is_empty() && embedded.unparsed_lines.is_empty() {
            for field in &embedded.fields {
                let field_text = convert_line_endings(&replacement[field.span.clone()], line_ending);
                text = replace_field(&text, field.raw_key, &field_text);
            }
            *replacement = embedded.body.into();
        }
    }
    let document = FrontMatterDocument::from_text(&text);
    let body = apply_body_edit(document.body, &edit, line_ending)?;
    let mut header = &text[..text.len() - document.body.len()];
    if !had_header && document.fields.is_empty() && !has_header(&body) {
        // Removes the empty header that `ensure_header` inserted, and preserves a byte order mark.
        header = header.trim_end_matches(['-', '\r', '\n']);
    }
    Ok([header, &body].concat())
}

fn has_header(text: &str) -> bool {
    FrontMatterDocument::from_text(text).header != HeaderState::Absent
}

#[cfg(test)]
mod tests {
    use pathrule_format::parse;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn patch_preserves_other_keys_comments_and_line_endings() {
        let before = "\u{feff}---\n# Comment\nTitle: Fix #12\nowner:\n  team: web\npriority: low # for now\n\
                      globs:\n  # Only these\n  - '*.js'\nforbid_text: a\nforbid_text: b\n---\n\nOld\n";
        let after = "\u{feff}---\n# Comment\nTitle: 'A: b'\nowner:\n  team: web\npriority: high # for now\n\
                     # Only these\nglobs: ['*.ts', '!x/**']\npath: /web\n---\n\nNew\ntext\n";
        let keys = Patch::default()
            .with_key("title", "A:\nb")
            .with_key("priority", "high")
            .with_key("globs", json!(["*.ts", "!x/**"]));
        let patch = keys.with_key("forbid_text", Value::Null).with_key("path", "/web").with_body("New\ntext");
        for line_ending in ["\n", "\r\n"] {
            assert_eq!(
                apply_patch(Kind::Rule, &before.replace('\n', line_ending), &patch).unwrap(),
                after.replace('\n', line_ending)
            );
        }
    }

    #[test]
    fn list_replacement_preserves_entry_comments() {
        for (key, list, expected_comments) in [
            ("globs", "  - \"*.ts\" # one\n  - *.js # two\n", "# one\n# two\n"),
            ("forbid_text", "  - 'a #b' # one\n  - c #d\n", "# one\n"),
            ("forbid_command", "  - rm -r # one\n", "# one\n"),
            ("globs", "  ['a', # one\n  'b'] # two\n", "# two\n"),
        ] {
            let before = format!("---\n{key}:\n{list}---\n");
            let after = apply_patch(Kind::Rule, &before, &Patch::default().with_key(key, json!(["x", "z"]))).unwrap();
            assert!(
                after.ends_with(&format!("{expected_comments}{key}: ['x', 'z']\n---\n")) && after.contains("# one"),
                "{after}"
            );
            assert!(!after.contains("#b") && !after.contains("#d"), "{after}");
        }
        let text = "---\nglobs:\n  - a # one\n  - b\n---\n";
        assert_eq!(
            apply_patch(Kind::Rule, text, &Patch::default().with_key("globs", json!(["a", "b"]))).unwrap(),
            text
        );
    }

    #[test]
    fn front_matter_in_new_body_is_merged_only_for_skills() {
        let patch = Patch::default().with_body("---\nname: b\nlicense: MIT\n---\nText");
        let memory = apply_patch(Kind::Memory, "Old", &patch).unwrap();
        assert_eq!(memory, "---\n---\n---\nname: b\nlicense: MIT\n---\nText\n");
        let skill = apply_patch(Kind::Skill, "---\nname: a\npath: /web\n---", &patch).unwrap();
        assert_eq!(skill, "---\nname: b\npath: /web\nlicense: MIT\n---\nText\n");
        assert_eq!(apply_patch(Kind::Memory, "Old", &Patch::default().with_body("New")).unwrap(), "New\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn patched_values_round_trip_through_parser(
            title in r#"[a'"\[|>~-][a:#'"\\,\[\]{}*é-]{0,6}( [a:#'"-]{1,3})?"#,
            checks in prop::collection::vec(r#"[a#'"|-][a :#'",\n-]{0,8}(\\b|\[a\])?"#, 1..3),
            directory in r"[a\[(][a,'\])]{0,4}",
        ) {
            let path = format!("/{directory}");
            let patch = Patch::default().with_key("title", &*title).with_key("forbid_code", checks.clone());
            let text = apply_patch(Kind::Rule, "", &patch.with_key("path", json!([path])).with_body("---\npath: /x\n---")).unwrap();
            let item = parse::parse_item(Kind::Rule, "id", "", &text).item.unwrap();
            prop_assert_eq!((item.scope.get_node_path().as_str(), &item.title), (&*path, &title));
            prop_assert_eq!(item.checks.forbid_code, checks);
        }
    }
}
