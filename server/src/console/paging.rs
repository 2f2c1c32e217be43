//! Pagination links for offset-based lists and cursor-based logs.

use askama::Template;

/// The page size of item lists.
pub const ITEMS_PER_PAGE: usize = 30;
/// The page size of revision and activity logs, whose entries are taller than items.
const LOG_ENTRIES_PER_PAGE: usize = 20;
/// The query limit for [`Pager::paginate_log`]. The extra entry indicates that another page exists.
pub const LOG_FETCH_LIMIT: Option<u32> = Some(LOG_ENTRIES_PER_PAGE as u32 + 1);

/// The HTML fragment with the links to a list's adjacent pages.
#[derive(Template)]
#[template(path = "console/pager.html")]
pub struct Pager {
    /// The displayed range, such as `31–60 of 75`. Empty if the total is unknown.
    range_label: String,
    /// The label and URL of the backward link.
    previous_link: Option<(&'static str, String)>,
    /// The label and URL of the forward link.
    next_link: Option<(&'static str, String)>,
}

impl askama::filters::HtmlSafe for Pager {}

impl Pager {
    /// Creates the pager for the page at `offset` of `total` items. `build_url` receives the offset of another page.
    pub fn from_total(offset: usize, total: usize, build_url: impl Fn(&str) -> String) -> Self {
        let end = offset.saturating_add(ITEMS_PER_PAGE).min(total);
        let range_label = if offset < end { format!("{}–{end} of {total}", offset + 1) } else { String::new() };
        Self { range_label, ..Self::from_offset(offset.min(total), end < total, build_url) }
    }

    /// Creates a pager like [`Self::from_total`], for a list of unknown length.
    pub fn from_offset(offset: usize, has_next_page: bool, build_url: impl Fn(&str) -> String) -> Self {
        let previous_link =
            (offset > 0).then(|| ("Previous", build_url(&offset.saturating_sub(ITEMS_PER_PAGE).to_string())));
        let next_link = has_next_page.then(|| ("Next", build_url(&(offset + ITEMS_PER_PAGE).to_string())));
        Self { range_label: String::new(), previous_link, next_link }
    }

    /// Truncates `entries`, which were fetched newest first with [`LOG_FETCH_LIMIT`], and creates their pager.
    ///
    /// `cursor` is this page's cursor. `build_url` receives another page's cursor, which is empty for the first page.
    pub fn paginate_log<T>(
        entries: &mut Vec<T>,
        cursor: Option<i64>,
        get_number: fn(&T) -> i64,
        build_url: impl Fn(&str) -> String,
    ) -> Self {
        let previous_link = cursor.is_some().then(|| ("Newest", build_url("")));
        let mut next_link = None;
        if entries.len() > LOG_ENTRIES_PER_PAGE {
            entries.truncate(LOG_ENTRIES_PER_PAGE);
            next_link = entries.last().map(|entry| ("Older", build_url(&get_number(entry).to_string())));
        }
        Self { range_label: String::new(), previous_link, next_link }
    }
}
