//! Separates the user's prose in a prompt from pasted logs and code.

use crate::tokenize::is_stopword;

/// The number of bytes that are read from each end of a prompt.
const MAX_HEAD_TAIL_BYTES: usize = 16 * 1024;
/// A prompt of at most this many lines is written by the user, or is an equally relevant error message.
const MAX_SHORT_PROMPT_LINES: usize = 3;
/// The number of bytes retained from each end of a segment, indexed by [`SegmentKind`].
const MAX_SEGMENT_BYTES: [usize; 3] = [768, 384, 128];

/// The classification of a prompt's line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SegmentKind {
    /// Text that the user wrote.
    Prose,
    /// Code, output and error messages.
    Pasted,
    /// URLs, stack frames and routine log lines.
    Noise,
}

/// Splits `prompt` into the user's prose, pasted text and noise, in that order. The middle of a long segment is omitted.
pub fn segment_prompt(prompt: &str) -> [String; 3] {
    let (head, tail) = get_head_and_tail(prompt, MAX_HEAD_TAIL_BYTES);
    let mut lines: Vec<_> = head.lines().chain(tail.lines()).filter(|line| !line.trim().is_empty()).collect();
    lines.dedup();
    let mut segments = [const { String::new() }; 3];
    for (index, line) in lines.iter().enumerate() {
        let is_prose_position = lines.len() <= MAX_SHORT_PROMPT_LINES || index == 0 || index == lines.len() - 1;
        let (kind, mut rest) = (classify_line(line, is_prose_position), line.trim());
        while let Some((before, after)) = rest.split_once("://") {
            let url;
            (url, rest) = after.split_at(after.find(|c: char| !c.is_ascii_graphic()).unwrap_or(after.len()));
            segments[kind as usize].push_str(before.trim_end_matches(|c: char| c.is_ascii_alphabetic()));
            segments[SegmentKind::Noise as usize].extend([url, "\n"]);
        }
        segments[kind as usize].extend([rest, "\n"]);
    }
    std::array::from_fn(|kind| <[&str; 2]>::from(get_head_and_tail(&segments[kind], MAX_SEGMENT_BYTES[kind])).concat())
}

/// Returns the first and the last `byte_count` bytes of `text`, or all of `text` as the head if they would overlap.
fn get_head_and_tail(text: &str, byte_count: usize) -> (&str, &str) {
    let (head, rest) = text.split_at(text.floor_char_boundary(byte_count));
    match rest.floor_char_boundary(rest.len().saturating_sub(byte_count)) {
        0 => (text, ""),
        tail_start => (head, &rest[tail_start..]),
    }
}

/// Classifies `line`. `is_prose_position` is set for the first line, the last line and every line of a short prompt.
fn classify_line(line: &str, is_prose_position: bool) -> SegmentKind {
    let text = line.trim_start();
    let is_indented = text.len() < line.len();
    let is_stack_frame =
        is_indented && ["at ", "File \"", "from ", "# ", "/"].iter().any(|prefix| text.starts_with(prefix));
    if is_stack_frame || text.starts_with('/') && text.contains(":in ") {
        SegmentKind::Noise
    } else if starts_with_timestamp(text) {
        let is_error_or_warning = ["ERR", "WARN", "FATAL", "rror"].iter().any(|level| text.contains(level));
        if is_error_or_warning { SegmentKind::Pasted } else { SegmentKind::Noise }
    } else if is_prose_position || !is_indented && is_prose(text) {
        SegmentKind::Prose
    } else {
        SegmentKind::Pasted
    }
}

/// Returns whether `text` starts with a date or a time such as `2026-03-02`, `[09:14:01]` or `Mar  2 09:14:01`.
fn starts_with_timestamp(text: &str) -> bool {
    text.as_bytes().windows(8).take(10).any(|window| {
        let has_digits = [0, 1, 3, 4, 6, 7].iter().all(|&index| window[index].is_ascii_digit());
        has_digits && window[2] == window[5] && b":-/".contains(&window[2])
    })
}

/// Returns whether `text` resembles a sentence: at least a fifth of its words are stopwords, or it contains hiragana.
fn is_prose(text: &str) -> bool {
    const MAX_SAMPLED_WORDS: usize = 16;
    let iter_words = || text.split_ascii_whitespace().take(MAX_SAMPLED_WORDS);
    let is_short_stopword = |word: &&str| word.len() < 8 && is_stopword(&word.to_ascii_lowercase());
    let is_code = text.trim_end().ends_with([';', '{', '}']);
    !is_code && iter_words().filter(is_short_stopword).count() * 5 >= iter_words().count()
        || text.contains(|c| ('ぁ'..='ゖ').contains(&c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segment_prompt_extracts_prose_between_two_logs() {
        let log: String = (0..100).map(|n| format!("2026-03-02T09:14:01Z INFO request {n} is done\n")).collect();
        let prompt = format!("{log}TypeError: x undefined\n    at map (a.js:1)\nwhy does the export fail?\n{log}");
        let [prose, pasted, noise] = segment_prompt(&prompt);
        assert_eq!((prose.as_str(), pasted.as_str()), ("why does the export fail?\n", "TypeError: x undefined\n"));
        assert!(noise.starts_with("2026") && noise.len() <= 256);
    }
}
