//! Formats times and numbers in templates.

use askama::filters::Safe;

/// Formats `unix_time_ms` as a `<time>` element in UTC. `console.js` converts it to the browser's time zone.
pub fn format_time(unix_time_ms: &i64) -> Safe<String> {
    let timestamp = jiff::Timestamp::from_millisecond(*unix_time_ms).unwrap_or_default();
    Safe(format!(r#"<time datetime="{timestamp}">{}</time>"#, timestamp.strftime("%Y-%m-%d %H:%M UTC")))
}

/// Formats `count` with thousands separators: `1234567` becomes `1,234,567`.
pub fn format_count(count: impl ToString) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}
