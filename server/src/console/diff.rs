//! Renders a unified diff as colored lines.

use askama::Template;

/// The size at which a diff in a revision list is truncated.
const MAX_TRUNCATED_DIFF_BYTES: usize = 4000;

/// The HTML fragment for one unified diff.
#[derive(Template)]
#[template(path = "console/diff.html")]
pub struct DiffView {
    unified_diff: String,
    /// The URL of the complete diff. Set only if `unified_diff` is truncated.
    full_diff_url: Option<String>,
}

impl askama::filters::HtmlSafe for DiffView {}

impl DiffView {
    /// Creates a view of the complete `unified_diff`.
    pub fn new(unified_diff: String) -> Self {
        Self { unified_diff, full_diff_url: None }
    }

    /// Creates a view of at most [`MAX_TRUNCATED_DIFF_BYTES`], which links to `full_diff_url` if the diff is longer.
    pub fn new_truncated(mut unified_diff: String, full_diff_url: String) -> Self {
        if unified_diff.len() <= MAX_TRUNCATED_DIFF_BYTES {
            return Self::new(unified_diff);
        }
        unified_diff.truncate(unified_diff.floor_char_boundary(MAX_TRUNCATED_DIFF_BYTES));
        Self { unified_diff, full_diff_url: Some(full_diff_url) }
    }

    /// Yields the CSS class, sign and text of each line.
    fn iter_lines(&self) -> impl Iterator<Item = (&'static str, &str, &str)> {
        // The first line is always a hunk header.
        self.unified_diff.lines().skip(1).filter_map(|line| match line.split_at_checked(1)? {
            ("+", text) => Some(("added", "+", text)),
            ("-", text) => Some(("removed", "−", text)),
            (" ", text) => Some(("same", " ", text)),
            ("@", _) => Some(("gap", " ", "⋯")),
            _ => None,
        })
    }
}
