//! Adds, finds and removes one client's hook handlers in a JSON file.

use anyhow::Result;
use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use pathrule_shared::event::Client;
use serde_json::{Value, json};

use super::json;
use crate::command::{HookCommand, is_hook_command, parse_managed_invocation};

/// All of Pathrule's hook handlers in one file.
#[derive(PartialEq)]
pub struct HooksEntry {
    /// The client name in the hook commands.
    pub client: Client,
    /// The JSON structure of the file.
    pub layout: HookFileLayout,
    /// One handler for each event.
    pub handlers: Vec<HookHandler>,
}

/// The JSON structure of a hooks file.
#[derive(Clone, Copy, PartialEq)]
pub enum HookFileLayout {
    /// `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`
    Grouped,
    /// `{EVENT: [{"hooks": [HANDLER]}]}`
    GroupedAtRoot,
    /// `{"hooks": {EVENT: [HANDLER]}}`
    Flat,
    /// `{"version": 1, "hooks": {EVENT: [HANDLER]}}`
    FlatVersioned,
}

/// The handler of one event.
#[derive(PartialEq)]
pub struct HookHandler {
    /// The client's name for the event.
    pub event_name: &'static str,
    /// The hook invocation.
    pub command: HookCommand,
    /// The handler object in the client's format.
    pub json: Value,
}

impl HooksEntry {
    /// Adds the missing handlers to `text` and replaces the outdated ones. User-modified handlers are left unchanged.
    pub(super) fn add_to_text(&self, text: &str) -> Result<String> {
        json::apply_addition(text, |root| {
            if self.layout == HookFileLayout::FlatVersioned && json::find_property(root, "version").is_none() {
                root.insert(0, "version", 1.into());
            }
            let events = if self.layout == HookFileLayout::GroupedAtRoot {
                root.clone()
            } else {
                json::get_or_insert_object(root, "hooks")?
            };
            for handler in &self.handlers {
                self.upsert_handler(&json::get_or_insert_array(&events, handler.event_name)?, handler);
            }
            Ok(())
        })
    }

    /// Adds `handler` to the `array` of its event, or replaces a managed handler whose invocation differs.
    fn upsert_handler(&self, array: &CstArray, handler: &HookHandler) {
        let Some(existing) = self.find_pathrule_handlers(array).into_iter().next() else {
            // Append, because Codex records its trust in a hook by index.
            let element = if self.is_grouped() { &json!({ "hooks": [handler.json] }) } else { &handler.json };
            array.append(json::to_cst_input(element));
            return;
        };
        let command = extract_cst_command_line(&existing).unwrap_or_default();
        let Some(invocation) = parse_managed_invocation(&command) else { return };
        if invocation != handler.command.format_invocation() {
            existing.replace_with(json::to_cst_input(&handler.json));
        } else if self.client == Client::Cursor {
            // An earlier version appended `; exit 0`, which received the payload instead of the hook.
            json::set_property(&existing, "command", &handler.json["command"]);
        }
    }

    /// Removes the managed handlers from `text`, and the containers that become empty as a result.
    pub(super) fn remove_from_text(&self, text: &str) -> Result<String> {
        json::apply_removal(text, |root| {
            let hooks_property =
                if self.layout == HookFileLayout::GroupedAtRoot { None } else { json::find_property(root, "hooks") };
            let events = hooks_property.as_ref().and_then(|hooks| hooks.object_value()).unwrap_or_else(|| root.clone());
            let mut has_removed_handler = false;
            for event in events.properties() {
                let Some(array) = event.array_value() else { continue };
                let mut managed_handlers = self.find_pathrule_handlers(&array);
                managed_handlers.retain(|handler| {
                    extract_cst_command_line(handler)
                        .is_some_and(|command| parse_managed_invocation(&command).is_some())
                });
                if managed_handlers.is_empty() {
                    continue;
                }
                has_removed_handler = true;
                for handler in managed_handlers {
                    self.remove_handler(handler);
                }
                json::remove_empty_property(event);
            }
            if has_removed_handler && let Some(hooks_property) = hooks_property {
                json::remove_empty_property(hooks_property);
                if self.layout == HookFileLayout::FlatVersioned
                    && root.properties().len() == 1
                    && let Some(version) = json::find_property(root, "version")
                {
                    version.remove();
                }
            }
        })
    }

    /// Finds Pathrule's handler for the event of `handler` in `settings`. Returns the index of its group, its index in
    /// that group, and its command line.
    pub fn find_installed_handler(&self, settings: &Value, handler: &HookHandler) -> Option<(usize, usize, String)> {
        let events = if self.layout == HookFileLayout::GroupedAtRoot { settings } else { &settings["hooks"] };
        for (group_index, element) in events[handler.event_name].as_array()?.iter().enumerate() {
            let group = element["hooks"].as_array().map_or(std::slice::from_ref(element), Vec::as_slice);
            for (handler_index, candidate) in group.iter().enumerate() {
                if let Some(command) = extract_command_line(candidate)
                    && is_hook_command(command, self.client)
                {
                    return Some((group_index, handler_index, command.into()));
                }
            }
        }
        None
    }

    /// Returns whether `text` runs the hook with a command that Pathrule does not write.
    pub(super) fn is_user_modified(&self, text: &str) -> bool {
        let settings = json::parse_json(text);
        let mut installed_handlers =
            self.handlers.iter().filter_map(|handler| self.find_installed_handler(&settings, handler));
        installed_handlers.any(|(.., command)| parse_managed_invocation(&command).is_none())
    }

    fn is_grouped(&self) -> bool {
        matches!(self.layout, HookFileLayout::Grouped | HookFileLayout::GroupedAtRoot)
    }

    fn find_pathrule_handlers(&self, array: &CstArray) -> Vec<CstObject> {
        let mut handlers = collect_objects(array);
        if self.is_grouped() {
            let arrays = handlers.iter().filter_map(|group| json::find_property(group, "hooks")?.array_value());
            handlers = arrays.flat_map(|array| collect_objects(&array)).collect();
        }
        handlers.retain(|handler| {
            extract_cst_command_line(handler).is_some_and(|command| is_hook_command(&command, self.client))
        });
        handlers
    }

    fn remove_handler(&self, handler: CstObject) {
        let array = handler.parent();
        let group = handler.ancestors().find_map(|ancestor| ancestor.as_object());
        handler.remove();
        if self.is_grouped()
            && array.is_some_and(|array| json::is_empty_container(&array.to_string()))
            && let Some(group) = group
        {
            group.remove();
        }
    }
}

impl HookHandler {
    /// Returns the command line that the client passes to `sh`.
    pub fn get_command_line(&self) -> &str {
        extract_command_line(&self.json).unwrap_or_default()
    }
}

fn collect_objects(array: &CstArray) -> Vec<CstObject> {
    array.elements().iter().filter_map(CstNode::as_object).collect()
}

fn extract_cst_command_line(handler: &CstObject) -> Option<String> {
    extract_command_line(&handler.to_serde_value()?).map(String::from)
}

fn extract_command_line(handler: &Value) -> Option<&str> {
    handler["command"].as_str().or_else(|| handler["bash"].as_str())
}
