//! Detects a prompt in which the user states a lasting decision.

use pathrule_search::segment;

/// Phrases that mark a decision anywhere in a sentence.
const DECISION_PHRASES: &[&str] = &[
    "from now on",
    "from here on",
    "going forward",
    "henceforth",
    "for future reference",
    "we decided",
    "we've decided",
    "we have decided",
    "we agreed",
    "we've agreed",
    "our convention is",
    "our policy is",
    "from this point on",
    "from today on",
    "we settled on",
    "we've settled on",
    "今後は",
    "今後、",
    "今後も",
    "これからは",
    "これ以降は",
    "以後は",
    "以後、",
    "次回からは",
    "次からは",
    "ことに決め",
    "ことに決ま",
    "覚えておいて",
];
/// Phrases that mark a decision only at the start of a sentence.
const DECISION_PREFIXES: &[&str] = &[
    "always use ",
    "always run ",
    "never use ",
    "never run ",
    "remember that ",
    "remember:",
    "as a rule",
    "in future",
    "in the future,",
    "moving forward",
    "don't ever ",
    "never ever ",
    "今後",
];
/// Words that may precede one of [`DECISION_PREFIXES`], in this order.
const IGNORED_PREFIXES: &[&str] =
    &["ok, ", "no, ", "and ", "also, ", "also ", "please ", "we ", "you ", "should ", "must "];
/// Phrases that make a question a request.
const REQUEST_PHRASES: &[&str] = &["can you ", "could you ", "would you ", "can we ", " ok?", " okay?"];

/// Returns whether the prose of `prompt`, excluding pasted text, states a decision.
pub fn contains_decision(prompt: &str) -> bool {
    let [prose, ..] = segment::segment_prompt(prompt);
    let text = prose.to_lowercase().replace('’', "'");
    let mut sentences = text.split_inclusive(['\n', '.', '!', '?', '。', '！', '？']).map(str::trim);
    sentences.any(|sentence| {
        let is_question = sentence.ends_with(['?', '？']) || sentence.trim_end_matches('。').ends_with('か');
        let start_text = sentence.trim_start_matches(['-', '*', ' ']);
        let start_text = IGNORED_PREFIXES.iter().fold(start_text, |rest, word| rest.strip_prefix(word).unwrap_or(rest));
        // "今後の予定" refers to the future and states no decision.
        let start_text = if start_text.starts_with("今後の") { "" } else { start_text };
        let is_request =
            sentence.contains("from now on") && REQUEST_PHRASES.iter().any(|phrase| sentence.contains(phrase));
        (!is_question || is_request)
            && (DECISION_PHRASES.iter().any(|phrase| sentence.contains(phrase))
                || DECISION_PREFIXES.iter().any(|start| start_text.starts_with(start)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_decision_in_statement_but_not_in_question_or_pasted_text() {
        for (prompt, expected) in [
            ("From now on, use pnpm", true),
            ("Thanks. Please always use the staging bucket", true),
            ("We’ve decided to drop Node 18. Can you update CI?", true),
            ("今後はテストを先に書いて", true),
            ("No, we never use default exports here", true),
            ("今後テストは必ず先に書いて", true),
            ("今後の予定をまとめて", false),
            ("Could you use pnpm from now on?", true),
            ("what should we do going forward?", false),
            ("今後はどうすればいいですか", false),
            ("the tests always run slowly", false),
            ("look at this\nfn a() {\n    // from now on, x is set\n}\nand tidy it", false),
        ] {
            assert_eq!(contains_decision(prompt), expected, "{prompt}");
        }
    }
}
