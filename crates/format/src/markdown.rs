//! Recognizes Markdown headings and fenced code blocks.

/// Returns the text of `line` if it is a non-empty ATX heading.
pub fn parse_heading(line: &str) -> Option<&str> {
    let text = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix([' ', '\t'])?.trim();
    (!text.is_empty()).then_some(text)
}

/// Returns the text of the first heading in `body` that is outside a code block.
pub fn find_first_heading(body: &str) -> Option<&str> {
    classify_code_lines(body).filter(|(_, is_code)| !is_code).find_map(|(line, _)| parse_heading(line))
}

/// Iterates over the lines of `body`, with their line endings, and whether each is part of a fenced code block.
pub fn classify_code_lines(body: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut open_fence: Option<&str> = None;
    body.split_inclusive('\n').map(move |line| {
        // An opening fence can follow a list marker on the same line.
        let is_list_marker = |c: char| open_fence.is_none() && (c.is_ascii_digit() || "-*+.) ".contains(c));
        let text = line.trim().trim_start_matches(is_list_marker);
        let (fence, rest) = text.split_at(text.len() - text.trim_start_matches(['`', '~']).len());
        let was_open = open_fence.is_some();
        match open_fence {
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => open_fence = None,
            None if fence.len() >= 3 && !rest.contains('`') => open_fence = Some(fence),
            _ => {}
        }
        (line, was_open || open_fence.is_some())
    })
}
