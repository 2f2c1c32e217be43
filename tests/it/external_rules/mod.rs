//! External rule files (those of other tools): loading them, `adopt`, and `import` from an upstream database.
//!
//! These tests put a marker such as `SAYS_API` in each file, to identify which files were delivered.

mod adopt;
mod clients;
mod discovery;
mod formats;
mod import;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// The expected value for an empty list of ids or markers.
const EMPTY: [&str; 0] = [];

/// Returns the ids of the `items` in the `--json` output `result`.
fn get_item_ids(result: &Value) -> Vec<&str> {
    result["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

/// Runs `pathrule list`, and returns each diagnostic as a `file: "message"` line.
fn list_diagnostics(sandbox: &Sandbox) -> String {
    let listing = sandbox.run_json(&["list"]);
    let format_line =
        |diagnostic: &Value| format!("{}: {}\n", diagnostic["file"].as_str().unwrap(), diagnostic["message"]);
    listing["problems"].as_array().unwrap().iter().map(format_line).collect()
}

/// Returns the markers in `text` without their `SAYS_` prefix, sorted. Duplicates are preserved.
fn extract_markers(text: &str) -> Vec<&str> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let mut markers: Vec<_> = words.filter_map(|word| word.strip_prefix("SAYS_")).collect();
    markers.sort_unstable();
    markers
}
