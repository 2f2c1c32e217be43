//! Renders an item as text for an agent's context.

use std::fmt::Write;

use pathrule_shared::{Item, Kind};

use crate::markdown;

const MAX_TITLE_CHARS: usize = 120;

/// Renders the heading and body of `item`. A skill has only its description and path, unless `expand_skill`.
pub fn render_item(item: &Item, expand_skill: bool) -> String {
    render_item_with_path(item, expand_skill, &item.file)
}

/// Renders `item` like [`render_item`], with `file` as the path from which to read a skill.
pub fn render_item_with_path(item: &Item, expand_skill: bool, file: &str) -> String {
    let mut text = format!("## {} [{} {}", item.title, item.kind, item.id);
    if item.is_enforced() {
        _ = write!(text, "; {}", item.enforcement);
    }
    if !item.scope.is_whole_workspace() {
        _ = write!(text, "; {}", item.scope);
    }
    text.push(']');
    let mut append_paragraph = |part: &str| {
        if !part.is_empty() {
            text.extend(["\n", part]);
        }
    };
    let body = strip_title_heading(item);
    if item.kind == Kind::Skill && !expand_skill {
        append_paragraph(item.description.as_deref().unwrap_or_default());
        append_paragraph(&format!("To use it, read {file}"));
    } else {
        append_paragraph(if body.is_empty() { item.description.as_deref().unwrap_or_default() } else { body });
    }
    text
}

/// Returns the body of `item`, without its first line if that is a heading equal to the title.
pub fn strip_title_heading(item: &Item) -> &str {
    let (first_line, rest) = item.body.split_once('\n').unwrap_or((&item.body, ""));
    if markdown::parse_heading(first_line) == Some(&item.title) { rest.trim_start_matches('\n') } else { &item.body }
}

/// Renders `item` as one list entry with its title, kind and id.
pub fn render_title_line(item: &Item) -> String {
    format!("- {} [{} {}]", truncate_title(item), item.kind, item.id)
}

/// Renders the heading of `item` and an instruction to read `file`, for an item that exceeds the response size limit.
pub fn render_file_reference(item: &Item, file: &str) -> String {
    format!("## {} [{} {}]\nToo long to include. Read {file}", truncate_title(item), item.kind, item.id)
}

fn truncate_title(item: &Item) -> String {
    match item.title.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", &item.title[..end]),
        None => item.title.clone(),
    }
}
