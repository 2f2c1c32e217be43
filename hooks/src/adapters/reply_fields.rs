//! Builds the JSON object that a hook prints.

use pathrule_shared::ipc::HookOutput;
use serde_json::Value;

/// The fields of a JSON reply, in insertion order.
#[derive(Default)]
pub struct ReplyFields(serde_json::Map<String, Value>);

impl ReplyFields {
    /// Sets `key` to `value`, unless `value` is `None`.
    pub fn with_field(mut self, key: &str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.0.insert(key.to_owned(), value.into());
        }
        self
    }

    /// Adds `fields` as `hookSpecificOutput`, unless it is empty. Claude Code discards that object without
    /// `event_name`.
    pub fn with_hook_specific_output(self, event_name: &str, fields: Self) -> Self {
        if fields.0.is_empty() {
            return self;
        }
        self.with_field("hookSpecificOutput", Some(fields.with_field("hookEventName", Some(event_name)).0))
    }

    /// Serializes the fields to stdout. Without any field, the output is empty.
    pub fn into_hook_output(self) -> HookOutput {
        let stdout = if self.0.is_empty() { Vec::new() } else { serde_json::to_vec(&self.0).unwrap_or_default() };
        HookOutput { stdout, block_reason: None }
    }
}
