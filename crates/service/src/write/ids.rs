//! Derives item ids from titles. An id is readable in any script, and is a valid file name on every file system.

use pathrule_shared::Kind;
use pathrule_shared::layer::Layer;
use pathrule_workspace::layout;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const MAX_SLUG_CHARS: usize = 48;

/// Returns the infinite sequence of candidate ids for an item called `name`: `name`, `name-2`, `name-3` and so on.
pub(super) fn generate_candidate_ids(kind: Kind, layer: Layer, name: &str) -> impl Iterator<Item = String> + use<> {
    let base_id = format!("{}{}", layer.get_id_prefix(), build_slug(kind, name));
    std::iter::once(base_id.clone()).chain((2_u64..).map(move |number| format!("{base_id}-{number}")))
}

/// Joins the lowercase words of `name` with `-`, up to [`MAX_SLUG_CHARS`]. An empty result is replaced with the name of
/// `kind`, and a reserved file name gets it as a suffix.
fn build_slug(kind: Kind, name: &str) -> String {
    // Apostrophes do not separate words. The combining dot of a lowercased Turkish `İ`, variation selectors and the
    // keycap mark are removed because users cannot type them.
    let is_removed = |c: &char| matches!(c, '\'' | '’' | '\u{307}' | '\u{fe00}'..='\u{fe0f}' | '\u{20e3}');
    let lowercase: String = name.nfkc().collect::<String>().to_lowercase().nfc().filter(|c| !is_removed(c)).collect();
    let mut slug = String::new();
    for word in lowercase.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)).filter(|word| !word.is_empty())
    {
        if slug.is_empty() {
            slug.extend(word.chars().take(MAX_SLUG_CHARS));
        } else if slug.chars().count() + word.chars().count() < MAX_SLUG_CHARS {
            slug.extend(["-", word]);
        } else {
            break;
        }
    }
    match slug.as_str() {
        "" => kind.as_str().into(),
        name if is_windows_device_name(name) || layout::is_ignored_file_name(name) => format!("{name}-{kind}"),
        _ => slug,
    }
}

/// Returns whether Windows reserves `name` for a device, regardless of the file extension.
fn is_windows_device_name(name: &str) -> bool {
    matches!(name, "con" | "prn" | "aux" | "nul")
        || matches!(name.as_bytes(), [b'c', b'o', b'm', digit] | [b'l', b'p', b't', digit] if digit.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn builds_readable_slug_from_title_in_any_script() {
        for (title, expected) in [
            ("Don't log: API keys!", "dont-log-api-keys"),
            ("請求書の締め日（月末）", "請求書の締め日-月末"),
            ("Cafe\u{301} ＡＰＩ", "café-api"),
            ("İstanbul Ошибки", "istanbul-ошибки"),
            ("हिन्दी नियम", "हिन्दी-नियम"),
            ("⚠️ 🚀", "rule"),
            ("NUL", "nul-rule"),
            (&"word ".repeat(30), "word-word-word-word-word-word-word-word-word"),
        ] {
            assert_eq!(build_slug(Kind::Rule, title), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn slug_of_any_title_round_trips_through_item_path(title in r"(\PC|[./\\:#]){0,120}") {
            let id = build_slug(Kind::Memory, &title);
            let file = layout::get_item_relative_path(Kind::Memory, &id);
            prop_assert!(id.len() < 200 && !id.contains(['/', '\\', ':', '.']) && !layout::is_ignored_file_name(&id));
            prop_assert_eq!(layout::classify_file(&file), layout::FileRole::Item(Kind::Memory, &id));
        }
    }
}
