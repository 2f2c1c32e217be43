//! Snapshots of the JSON that Pathrule prints, sends and stores.
//!
//! Serde derives most of these names from Rust identifiers, so a rename changes them without a compiler error. The
//! snapshots pin keys, types, enum values, ids and numbers. Messages and machine-specific values are masked.
//! To accept an intended change, run `INSTA_UPDATE=always cargo test --test it contracts` and review the diff.

mod commands;
mod state;
mod sync;
mod tools;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, run_command};

/// Keys whose strings are human-readable messages.
const MESSAGE_KEYS: &str =
    "description doubts fix hint message next_steps notes problem problems refused stale subject trouble warning";
/// Keys whose strings are random, or differ between builds.
const RANDOM_KEYS: &str = "access_token build client_id nonce refresh_token token";
/// Keys whose numbers differ between runs, or depend on message lengths.
const VARIABLE_NUMBER_KEYS: &str = "chars_if_all_loaded chars_sent fingerprint not_listed pid uptime_seconds";
/// Keys that contain timestamps. The mask retains the digit count, which identifies the unit.
const TIME_KEYS: &str = "at order since synced_at token_received_at";
/// A value is expanded over several lines if its compact form is longer than this.
const MAX_INLINE_BYTES: usize = 200;

static STRING_MASKS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"127\.0\.0\.1:\d+", "[address]"),
        (r"repo-[0-9a-f]{16}", "repo-[hash]"),
        (r"[\w-]{40,}", "[secret]"),
        (concat!("^", env!("CARGO_PKG_VERSION"), "$"), "[version]"),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement))
});

/// A sequence of labeled, masked JSON values, which is compared with one snapshot file.
struct Transcript<'a> {
    sandbox: &'a Sandbox,
    text: String,
}

impl<'a> Transcript<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, text: String::new() }
    }

    fn record_value(&mut self, label: &str, value: &Value) {
        let (label, value) = (self.mask_string(label), self.mask_value("", value));
        self.text += &format!("# {label}\n{}\n\n", format_value(&value, ""));
    }

    /// Records the distinct masked `values` in sorted order, for a list whose order or repetition varies.
    fn record_set(&mut self, label: &str, values: &[Value]) {
        let masked = values.iter().map(|value| self.mask_value("", value));
        let distinct: BTreeMap<_, _> = masked.map(|value| (value.to_string(), value)).collect();
        self.record_value(label, &distinct.into_values().collect());
    }

    /// Runs each line of `table` as the arguments of `pathrule --json`, and records the exit status and stdout.
    fn record_commands(&mut self, table: &str) {
        for line in split_table(table) {
            let mut command = self.sandbox.create_command(PATHRULE_EXECUTABLE);
            command.arg("--json").args(shlex::split(line).unwrap()).env("USER", "tester");
            let output = run_command(&mut command, "Body text.");
            let mut value = if output.stdout.is_empty() { Value::Null } else { output.parse_json() };
            // These fields contain messages, whereas the same keys contain item text in other commands.
            let message_fields = [("context", "/text"), ("install-hooks", "/changes/0/diff")];
            for (_, pointer) in message_fields.iter().filter(|(name, _)| line.starts_with(name)) {
                if let Some(Value::String(text)) = value.pointer_mut(pointer) {
                    *text = "[text]".into();
                }
            }
            self.record_value(&format!("pathrule {line} (exit {})", output.status.unwrap()), &value);
        }
    }

    fn assert_snapshot(self, name: &str) {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, self.text);
        });
    }

    /// Masks `value`, which is the field `key` of its parent, and sorts the keys of its objects.
    fn mask_value(&self, key: &str, value: &Value) -> Value {
        let is_key_in = |keys: &str| keys.split(' ').any(|candidate| candidate == key);
        match value {
            Value::String(_) if is_key_in(MESSAGE_KEYS) => json!("[text]"),
            Value::String(_) if is_key_in(RANDOM_KEYS) => json!("[random]"),
            // `reason` is a sentence in `why`, and an enum value in `context`.
            Value::String(text) if key == "reason" && text.contains(' ') => json!("[text]"),
            Value::String(text) => json!(self.mask_string(text)),
            Value::Number(_) if is_key_in(VARIABLE_NUMBER_KEYS) => json!("[number]"),
            Value::Number(number) if is_key_in(TIME_KEYS) && number.as_u64() > Some(1_000_000_000) => {
                json!(format!("[{}-digit time]", number.to_string().len()))
            }
            Value::Array(elements) => {
                let mut masked: Vec<_> = elements.iter().map(|element| self.mask_value(key, element)).collect();
                masked.dedup_by(|current, previous| current == "[text]" && previous == "[text]");
                masked.into()
            }
            Value::Object(fields) => {
                let mut masked = serde_json::Map::new();
                for (name, field) in BTreeMap::from_iter(fields) {
                    // `stale` maps item ids to messages, and the `summary` of a denial is a message.
                    let is_message = key == "stale" && field.is_string() && !fields.contains_key("kind")
                        || name == "summary" && value["kind"] == "denial";
                    masked.insert(name.clone(), self.mask_value(if is_message { "message" } else { name }, field));
                }
                masked.into()
            }
            _ => value.clone(),
        }
    }

    fn mask_string(&self, text: &str) -> String {
        let sandbox_directory = self.sandbox.repository.parent().unwrap().to_str().unwrap();
        let mut text = text.replace(sandbox_directory, "[sandbox]");
        for (pattern, replacement) in &*STRING_MASKS {
            text = pattern.replace_all(&text, *replacement).into_owned();
        }
        text
    }
}

/// Formats `value` as JSON. Objects without nested objects stay on one line, to keep the snapshots short.
fn format_value(value: &Value, indent: &str) -> String {
    let compact = value.to_string();
    if compact.len() <= MAX_INLINE_BYTES || !compact[1..].contains("{\"") {
        return compact;
    }
    let inner = format!("{indent}  ");
    let lines: Vec<_> = match value {
        Value::Array(elements) => elements.iter().map(|element| format_value(element, &inner)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| format!("{name:?}: {}", format_value(field, &inner))).collect()
        }
        _ => return compact,
    };
    let (open, close) = if value.is_array() { ('[', ']') } else { ('{', '}') };
    format!("{open}\n{inner}{}\n{indent}{close}", lines.join(&format!(",\n{inner}")))
}

fn split_table(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Parses lines of the form `TOOL ARGUMENTS_JSON` into the line, the tool name and the arguments.
fn parse_tool_calls(table: &str) -> impl Iterator<Item = (&str, &str, Value)> {
    split_table(table).map(|line| {
        let (tool, arguments) = line.split_once(' ').unwrap();
        (line, tool, serde_json::from_str(arguments).unwrap())
    })
}

/// Parses the first column of each row that `query` returns as JSON.
fn query_json(database: &Path, query: &str) -> Value {
    let connection = rusqlite::Connection::open(database).unwrap();
    let mut statement = connection.prepare(query).unwrap();
    let rows = statement.query_map([], |row| row.get::<_, String>(0)).unwrap();
    rows.map(|row| serde_json::from_str::<Value>(&row.unwrap()).unwrap()).collect()
}

/// Creates a workspace with every item kind, check and enforcement level, a stale item, and a file with a diagnostic.
fn create_workspace() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("api/db.ts", "export const POOL_SIZE = 20;\n");
    sandbox.write_file("web/app.ts", "console.log('old');\n");
    sandbox.write_file("generated/schema.ts", "export {};\n");
    let front_matter = "title: Clean code\npath: [/web, /api]\nglobs: '*.ts'\npriority: high\nforbid_text: console\\.log\n\
                forbid_code: eval($A)\nrequire_text: export\nrequire_command: npm test";
    sandbox.write_rule("clean", front_matter, "Use the logger.");
    sandbox.write_rule("generated", "path: /generated\nread_only: true\npriority: low", "Run the generator.");
    sandbox.write_rule("no-force", "forbid_command: git push --force", "Never rewrite history.");
    sandbox.write_rule("ask-push", "forbid_command: git push\nenforcement: confirm", "Ask before publishing.");
    sandbox.write_rule("warn-git", "forbid_command: git\nenforcement: advisory", "Prefer the wrapper script.");
    let front_matter = "title: Pool size\npath: /api\nsources: [api/db.ts, api/removed.ts]\nowner: platform\n\
                baseline: [api/db.ts@0123456789abcdef, api/removed.ts]";
    sandbox.write_memory("pool", front_matter, "POOL_SIZE is ten connections.");
    sandbox.write_memory("typo", "path: /api/v2\npriority: urgent", "Refunds are idempotent.");
    sandbox.write_skill("release", "path: /api\ndescription: Ship a version", "Tag the commit.");
    sandbox
}
