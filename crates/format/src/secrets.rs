//! Detects credentials in well-known formats. Placeholders and prose about credentials are not reported.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

/// Each token format: its description, its prefixes, and the minimum length after the prefix.
const TOKEN_FORMATS: &[(&str, &[&str], usize)] = &[
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 36),
    ("a GitLab token", &["glpat-", "glrt-", "gldt-"], 20),
    ("an AWS access key", &["AKIA", "ASIA"], 16),
    ("an Anthropic API key", &["sk-ant-"], 32),
    ("an OpenAI API key", &["sk-"], 32),
    ("a Google API key", &["AIza"], 35),
    ("a Google client secret", &["GOCSPX-"], 24),
    ("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], 20),
    ("a Stripe secret", &["sk_live_", "rk_live_", "sk_test_", "whsec_"], 24),
    ("an npm token", &["npm_"], 36),
    ("a PyPI token", &["pypi-AgE"], 50),
    ("a Hugging Face token", &["hf_"], 34),
    ("a Docker Hub token", &["dckr_pat_"], 27),
    ("a DigitalOcean token", &["dop_v1_"], 64),
    ("a Shopify token", &["shpat_", "shpss_"], 32),
    ("an age private key", &["AGE-SECRET-KEY-1"], 58),
];

/// Prefixes that also occur in ordinary identifiers.
const AMBIGUOUS_PREFIXES: &[&str] = &["sk-", "npm_", "hf_"];

/// Matches JSON, URL and ANSI escapes. They end in a letter or digit, which hides the start of a following token.
static ESCAPE_SEQUENCE_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\(u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[a-z])|%[[:xdigit:]]{2}|\[[0-9;]*m")
        .expect("the escape sequence pattern is a valid regex")
});

/// Returns a description, such as "a GitHub token", of the first credential that is in `new_text` but not in
/// `old_text`.
pub fn find_added_secret(old_text: &str, new_text: &str) -> Option<&'static str> {
    let existing_secrets: HashSet<&str> = find_secrets(old_text).map(|(_, value)| value).collect();
    find_secrets(new_text).find(|(_, value)| !existing_secrets.contains(value)).map(|(name, _)| name)
}

/// Iterates over the description and value of each credential in `text`.
fn find_secrets(text: &str) -> impl Iterator<Item = (&'static str, &str)> {
    let is_token_character = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let words_after_escapes = ESCAPE_SEQUENCE_PATTERN
        .find_iter(text)
        .filter_map(move |escape| text[escape.end()..].split(|c| !is_token_character(c)).next());
    let words = text.split(move |c| !is_token_character(c)).chain(words_after_escapes).filter(|word| word.len() >= 20);
    let tokens = words.flat_map(|word| {
        let parts = word.split('.').map(|part| part.trim_start_matches(['_', '-']));
        parts.filter_map(match_prefixed_token).chain(match_json_web_token(word))
    });
    tokens.chain(text.match_indices("PRIVATE KEY").filter_map(|(offset, _)| match_private_key(text, offset)))
}

fn match_prefixed_token(word: &str) -> Option<(&'static str, &str)> {
    let is_match = |prefix: &&str, min_length: usize| {
        let is_random = |rest: &str| {
            has_long_random_run(rest) || !AMBIGUOUS_PREFIXES.contains(prefix) && has_mixed_character_classes(rest)
        };
        word.strip_prefix(prefix).is_some_and(|rest| rest.len() >= min_length && is_random(rest))
    };
    let (name, ..) = TOKEN_FORMATS
        .iter()
        .find(|(_, prefixes, min_length)| prefixes.iter().any(|prefix| is_match(prefix, *min_length)))?;
    Some((name, word))
}

fn match_json_web_token(word: &str) -> Option<(&'static str, &str)> {
    let [header, claims, signature, ..] = word.splitn(4, '.').collect::<Vec<_>>()[..] else { return None };
    let is_signed = header.starts_with("eyJ") && claims.starts_with("eyJ") && signature.len() >= 32;
    (is_signed && has_long_random_run(signature)).then_some(("a signed JSON web token", word))
}

/// Returns the key material after a PEM or PGP header line, whose `PRIVATE KEY` is at byte `offset` of `text`.
fn match_private_key(text: &str, offset: usize) -> Option<(&'static str, &str)> {
    text[text.floor_char_boundary(offset.saturating_sub(24))..offset].find("BEGIN ")?;
    let following = &text[offset..text.floor_char_boundary(offset + 400)];
    let mut runs = following.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '/'));
    runs.find(|run| run.len() >= 40 && has_long_random_run(run)).map(|run| ("a private key", run))
}

/// Returns whether `text` has a run of 12 characters without a separator and is not a placeholder. False for `xxxx`,
/// `YOUR_KEY_GOES_HERE`, `a-name-made-of-words` and the documented `…EXAMPLE` keys.
fn has_long_random_run(text: &str) -> bool {
    let longest_run = text.split(['-', '_']).map(str::len).max().unwrap_or_default();
    longest_run >= 12 && !is_placeholder(text)
}

/// Returns whether letter case and digits alternate in `text` more often than in words. This detects a short token that
/// random separators split into short runs.
fn has_mixed_character_classes(text: &str) -> bool {
    let is_class_transition = |pair: &&[u8]| {
        pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
            || pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic()
    };
    text.as_bytes().windows(2).filter(is_class_transition).count() >= 2 && !is_placeholder(text)
}

fn is_placeholder(text: &str) -> bool {
    let distinct_count = text.bytes().fold(0_u128, |seen, byte| seen | 1 << (byte & 127)).count_ones();
    distinct_count < 7 || text.contains("EXAMPLE")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Generates the random-looking part of a token at run time, so that secret scanners do not report this file.
    fn generate_token_suffix(length: usize) -> String {
        "Q7mZ2xK9pL4vB8nR".chars().cycle().take(length).collect()
    }

    #[test]
    fn detects_each_format_in_any_surrounding_text() {
        for (name, prefixes, min_length) in TOKEN_FORMATS {
            for secret in prefixes.iter().map(|prefix| format!("{prefix}{}", generate_token_suffix(*min_length))) {
                for text in [format!("Use {secret}."), format!("KEY=\"{secret}\""), format!("鍵は{secret}です")] {
                    assert_eq!(find_added_secret("", &text), Some(*name), "{text}");
                }
            }
        }
        for newline in ["\n", "\r\n", "\\n"] {
            let key = format!("-----BEGIN RSA PRIVATE KEY-----{newline}{}", generate_token_suffix(64));
            assert_eq!(find_added_secret("", &key), Some("a private key"));
        }
        assert!(
            find_added_secret(
                "",
                &format!("Bearer eyJ{0}.eyJ{0}.{1}", generate_token_suffix(20), generate_token_suffix(43))
            )
            .is_some()
        );
    }

    #[test]
    fn ignores_placeholders_prose_and_existing_secrets() {
        let existing_token = format!("ghp_{}", generate_token_suffix(36));
        for text in [
            "Tokens start with ghp_ or sk-ant-. Never commit -----BEGIN PRIVATE KEY----- files.",
            &format!("ghp_{}", "x".repeat(36)),
            "AKIAIOSFODNN7EXAMPLE and sk-your-api-key-goes-here-and-nowhere-else",
            "npm_config_registry_mirror_for_the_build_machines, task-0123456789abcdef0123456789abcdef",
            "glpat-Your-Token-Goes-Here-123 and hf_myModel_v2_fineTuned_on_the_second_batch",
            &existing_token,
        ] {
            assert_eq!(find_added_secret(&existing_token, text), None, "{text}");
        }
    }

    #[test]
    fn detects_token_after_escape_sequence() {
        for escape in ["\\n", "\\r\\n", "\\t", "\\u0020", "\\x20", "%3D", "\u{1b}[1;32m", "\\u001b[0m"] {
            assert_eq!(
                find_added_secret("", &format!("key{escape}ghp_{}", generate_token_suffix(36))),
                Some("a GitHub token"),
                "{escape}"
            );
        }
    }

    #[test]
    fn detects_nearly_all_random_tokens_with_dashes() {
        let alphabet: Vec<char> = ('a'..='z').chain('A'..='Z').chain('0'..='9').chain(['-', '_']).collect();
        let pick_character = |seed: u64| alphabet[(xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) % 64) as usize];
        for (prefix, length) in [("glpat-", 20), ("GOCSPX-", 28), ("dckr_pat_", 27), ("AIza", 35)] {
            let suffixes = (0..2000)
                .map(|number| (0..length).map(|offset| pick_character(number * 64 + offset)).collect::<String>());
            let missed_count =
                suffixes.filter(|rest| find_added_secret("", &format!("{prefix}{rest}")).is_none()).count();
            assert!(missed_count <= 10, "{prefix}: {missed_count} of 2000");
        }
    }
}
