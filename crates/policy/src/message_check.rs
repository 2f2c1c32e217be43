//! Evaluates `forbid_message` and `require_message` against a message, parts of which may be unknown.

use std::sync::OnceLock;

use pathrule_shared::item::Checks;
use pathrule_shell::message::{Message, MessageKind};
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use regex::{Regex, RegexBuilder};
use regex_automata::Input;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::util::syntax;

use crate::finding::Check;

/// The subjects of the commits that `git rebase --autosquash` folds into another.
const FIXUP_PREFIXES: [&str; 3] = ["fixup! ", "squash! ", "amend! "];

/// One `forbid_message` or `require_message` pattern, compiled lazily.
pub struct MessageMatcher {
    /// The type of check.
    pub check: Check,
    pattern: String,
    regex: OnceLock<Option<Regex>>,
}

impl MessageMatcher {
    /// Creates a matcher for each message pattern in `checks`.
    pub fn list_from_checks(checks: &Checks) -> Vec<Self> {
        let forbidden = checks.forbid_message.iter().map(|pattern| (Check::ForbidMessage, pattern));
        let required = checks.require_message.iter().map(|pattern| (Check::RequireMessage, pattern));
        let create =
            |(check, pattern): (Check, &String)| Self { check, pattern: pattern.clone(), regex: OnceLock::new() };
        forbidden.chain(required).map(create).collect()
    }

    /// Describes the violation as a noun phrase, if `message` violates the check whatever its unknown parts are.
    pub fn describe_violation(&self, message: &Message) -> Option<String> {
        let Self { check, pattern, .. } = self;
        let mut text = message.text.replace("\r\n", "\n");
        if message.kind == MessageKind::Commit && FIXUP_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) {
            return None;
        }
        // The signer is unknown, and an unknown part satisfies most patterns that are unrelated to the trailer.
        if message.has_sign_off && (pattern.to_lowercase().contains("sign") || pattern.contains('@')) {
            text = format!("{text}\n\nSigned-off-by: {UNKNOWN_PLACEHOLDER}");
        }
        let regex = self.regex.get_or_init(|| RegexBuilder::new(pattern).multi_line(true).build().ok()).as_ref()?;
        let subject = match message.kind {
            MessageKind::Commit => "a commit message",
            MessageKind::PullRequest => "a pull request title and body",
        };
        if *check == Check::ForbidMessage {
            let is_violated = regex.find_iter(&text).any(|found| !found.as_str().contains(UNKNOWN_PLACEHOLDER));
            return is_violated.then(|| format!("{subject} with a match of the forbidden `{pattern}`"));
        }
        let is_satisfied = match text.split_once(UNKNOWN_PLACEHOLDER) {
            Some((known_prefix, _)) => can_match_after_prefix(pattern, known_prefix).unwrap_or(true),
            None => regex.is_match(&text),
        };
        (!is_satisfied).then(|| format!("{subject} without a match of the required `{pattern}`"))
    }
}

/// Returns whether some text that starts with `prefix` can match `pattern`, or `None` if the DFA cannot determine it.
fn can_match_after_prefix(pattern: &str, prefix: &str) -> Option<bool> {
    let dfa = DFA::builder()
        .configure(DFA::config().unicode_word_boundary(true))
        .syntax(syntax::Config::new().multi_line(true))
        .build(pattern)
        .ok()?;
    let mut cache = dfa.create_cache();
    let mut state = dfa.start_state_forward(&mut cache, &Input::new(prefix)).ok()?;
    for byte in prefix.bytes() {
        state = dfa.next_state(&mut cache, state, byte).ok()?;
        if state.is_match() || state.is_quit() || state.is_dead() {
            break;
        }
    }
    Some(!state.is_dead())
}
