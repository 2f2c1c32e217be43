//! Adds and removes an MCP server entry. JSON is edited here, and TOML in the `toml` module.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::server::{McpConfigFormat, McpServerEntry, PROGRAM_NAME, is_pathrule_command};
use super::{json, toml};

impl McpServerEntry {
    /// Adds this server to `text`, or updates its `command` and `args`. Fails if another program's server has its name.
    pub(super) fn add_to_text(&self, text: &str) -> Result<String> {
        if self.is_user_modified(text) {
            return Ok(text.into());
        }
        let McpConfigFormat::Json(key) = self.format else { return toml::add_server(self, text) };
        json::apply_addition(text, |root| {
            let servers = json::get_or_insert_object(root, key)?;
            let mut fields =
                Map::from_iter([("command".into(), json!(self.program)), ("args".into(), json!(self.args))]);
            if json::find_property(&servers, &self.name).is_none() {
                fields.extend(self.extra_fields.clone());
                servers.append(&self.name, json::to_cst_input(&fields.into()));
                return Ok(());
            }
            let existing = json::get_or_insert_object(&servers, &self.name)?;
            self.ensure_pathrule_command(
                json::get_property_value(&existing, "command").as_ref().and_then(Value::as_str),
            )?;
            for (key, value) in &fields {
                json::set_property(&existing, key, value);
            }
            Ok(())
        })
    }

    /// Removes this server from `text`, unless it is user-modified or runs another program.
    pub(super) fn remove_from_text(&self, text: &str) -> Result<String> {
        if self.is_user_modified(text) {
            return Ok(text.into());
        }
        let McpConfigFormat::Json(key) = self.format else { return toml::remove_server(self, text) };
        json::apply_removal(text, |root| {
            if let Some(servers) = json::find_property(root, key)
                && let Some(existing) =
                    servers.object_value().and_then(|servers| json::find_property(&servers, &self.name))
                && is_pathrule_command(existing.to_serde_value().unwrap_or_default()["command"].as_str())
            {
                existing.remove();
                json::remove_empty_property(servers);
            }
        })
    }

    /// Returns whether the `pathrule` server in `text` has a relative path or arguments that Pathrule does not write.
    pub(super) fn is_user_modified(&self, text: &str) -> bool {
        let (settings, servers_key) = match self.format {
            McpConfigFormat::Json(key) => (json::parse_json(text), key),
            McpConfigFormat::Toml => (toml::parse_toml(text), toml::SERVERS_TABLE_KEY),
        };
        let existing = &settings[servers_key][&self.name];
        let command = existing["command"].as_str();
        let is_relative = command.is_some_and(|command| command.contains('/') && !Path::new(command).has_root());
        let has_other_args = existing.get("args").is_some_and(|args| *args != json!(self.args));
        self.name == PROGRAM_NAME && is_pathrule_command(command) && (is_relative || has_other_args)
    }
}
