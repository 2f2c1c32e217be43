//! Edits an MCP server in Codex's `config.toml`. The text is spliced, because re-serializing the document moves
//! comments.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::ser::ValueSerializer;
use toml_edit::{Document, Item, Key};

use super::server::{McpServerEntry, is_pathrule_command};
use super::text;

/// The key of the table that lists the MCP servers.
pub const SERVERS_TABLE_KEY: &str = "mcp_servers";

/// Reads `file` as TOML. Returns null if it is missing, unreadable or invalid.
pub fn read_toml(file: &Path) -> Value {
    parse_toml(&text::read_text(file).ok().flatten().unwrap_or_default())
}

/// Parses `text` as TOML. Returns null if it is invalid.
pub fn parse_toml(text: &str) -> Value {
    toml_edit::de::from_str(text).unwrap_or_default()
}

/// Appends a table for `server` to `text`, or updates its `command` and `args`. Fails if `text` is invalid, or if
/// another program's server has the same name.
pub fn add_server(server: &McpServerEntry, text: &str) -> Result<String> {
    let fields = [("command", json!(server.program)), ("args", json!(server.args))];
    let document = parse_document(text)?;
    let Some(existing) = find_server_entry(&document, server) else {
        let mut table = format!("[{SERVERS_TABLE_KEY}.{}]", Key::new(&server.name));
        let extra_fields = server.extra_fields.iter().map(|(key, value)| (key.as_str(), value.clone()));
        for (key, value) in fields.into_iter().chain(extra_fields) {
            table += &format!("\n{key} = {}", to_toml_literal(&value)?);
        }
        let added = text::append_paragraph(text, &table);
        ensure!(parse_document(&added).is_ok(), "`{SERVERS_TABLE_KEY}` is not a table that can be added to");
        return Ok(added);
    };
    server.ensure_pathrule_command(existing.get("command").and_then(Item::as_str))?;
    let settings: Value = toml_edit::de::from_str(text)?;
    match fields.iter().find(|(key, value)| settings[SERVERS_TABLE_KEY][&server.name][key] != *value) {
        None => Ok(text.into()),
        Some((key, value)) => {
            let span =
                existing.get(key).and_then(Item::span).with_context(|| format!("`{}` has no `{key}`", server.name))?;
            add_server(server, &format!("{}{}{}", &text[..span.start], to_toml_literal(value)?, &text[span.end..]))
        }
    }
}

/// Removes the tables of `server` from `text`, unless it runs another program. Fails if `text` is invalid, or if the
/// entry is inline or uses dotted keys.
pub fn remove_server(server: &McpServerEntry, text: &str) -> Result<String> {
    let document = parse_document(text)?;
    let Some(existing) = find_server_entry(&document, server)
        .filter(|existing| is_pathrule_command(existing.get("command").and_then(Item::as_str)))
    else {
        return Ok(text.into());
    };
    let mut spans = Vec::new();
    collect_table_spans(existing, &mut spans);
    spans.sort_by_key(|span| span.start);
    // Remove from the end, so that the earlier spans stay valid.
    let mut remaining = text.to_owned();
    for span in spans.into_iter().rev() {
        remaining = text::remove_paragraph(&remaining, span);
    }
    let is_removed = parse_document(&remaining).is_ok_and(|document| find_server_entry(&document, server).is_none());
    ensure!(is_removed, "`{0}` is not a [{SERVERS_TABLE_KEY}.{0}] table", server.name);
    Ok(remaining)
}

fn parse_document(text: &str) -> Result<Document<&str>> {
    Document::parse(text).map_err(|error| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
        anyhow!("not valid TOML: {} on line {line}", error.message().trim_end())
    })
}

fn find_server_entry<'a>(document: &'a Document<&str>, server: &McpServerEntry) -> Option<&'a Item> {
    document.get(SERVERS_TABLE_KEY)?.get(&server.name)
}

fn to_toml_literal(value: &Value) -> Result<String> {
    Ok(value.serialize(ValueSerializer::new())?.to_string())
}

/// Appends the span of each `[table]` at and under `item`, from its header to its last value. Codex adds subtables when
/// the user approves tools.
fn collect_table_spans(item: &Item, spans: &mut Vec<Range<usize>>) {
    let Some(table) = item.as_table() else { return };
    if !table.is_implicit()
        && !table.is_dotted()
        && let Some(header) = table.span()
    {
        let value_ends = table.get_values().into_iter().filter_map(|(_, value)| Some(value.span()?.end));
        spans.push(header.start..value_ends.fold(header.end, usize::max));
    }
    for (_, child) in table {
        collect_table_spans(child, spans);
    }
}
