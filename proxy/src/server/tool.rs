//! Tool definitions and their conversion to JSON Schema. Every character of a description costs tokens in every
//! session.

use pathrule_format::rule_keys::RULE_KEYS;
use pathrule_service::types::Result;
use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::call::McpToolCall;

const TOOL_NAME_PREFIX: &str = "pathrule_";
/// The remote catalog truncates a description at these strings, because the rest applies only to the local server.
const LOCAL_ONLY_MARKERS: &[&str] = &[" Layers:", ", which becomes the default"];

/// What a tool may modify.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolAccess {
    /// Modifies nothing.
    Read,
    /// Appends to the activity log.
    Activity,
    /// Creates or confirms an item, without changing the content of an existing one.
    Create,
    /// Updates or deletes an item.
    Change,
}

impl ToolAccess {
    /// Returns whether a tool with this access writes items.
    pub fn writes_items(self) -> bool {
        matches!(self, Self::Create | Self::Change)
    }
}

/// The server that lists the tools, which determines how a call selects its workspace.
#[derive(Clone, Copy, PartialEq)]
pub enum CatalogKind {
    /// The stdio server. A call selects its workspace with `cwd`.
    Local,
    /// The team server. A call selects its workspace with `workspace_id`.
    Remote,
}

/// One MCP tool.
pub struct ToolDefinition {
    /// The name without the `pathrule_` prefix.
    pub name: &'static str,
    /// What the tool may modify.
    pub access: ToolAccess,
    /// The description that the model reads.
    pub description: &'static str,
    /// The parameters, excluding the one that selects the workspace.
    pub params: &'static [ToolParameter],
    /// Runs the tool, and returns the members of the result other than `ok`. May block.
    pub handler: fn(&mut McpToolCall) -> Result<Value>,
}

/// One property in a tool's input schema.
#[derive(Clone, Copy)]
pub struct ToolParameter {
    name: &'static str,
    parameter_type: ParameterType,
    is_required: bool,
    description: &'static str,
}

/// The JSON type of a parameter.
#[derive(Clone, Copy)]
pub(super) enum ParameterType {
    String,
    StringList,
    Boolean,
    Integer,
    Enum(&'static [&'static str]),
    Object(&'static [ToolParameter]),
    /// An object of rule keys. Its description names those that are not sibling parameters, which takes a quarter of
    /// the characters of a schema.
    RuleKeys,
}

impl ToolParameter {
    /// Defines an optional parameter with no description.
    pub(super) const fn new(name: &'static str, parameter_type: ParameterType) -> Self {
        Self { name, parameter_type, is_required: false, description: "" }
    }

    /// Defines an optional string parameter.
    pub const fn new_string(name: &'static str) -> Self {
        Self::new(name, ParameterType::String)
    }

    /// Defines an optional boolean parameter.
    pub const fn new_boolean(name: &'static str) -> Self {
        Self::new(name, ParameterType::Boolean)
    }

    /// Marks the parameter as required.
    pub const fn mark_required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Sets the description in the parameter's schema.
    pub const fn with_description(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    fn to_json_schema(self, siblings: &[Self]) -> Value {
        let mut schema = match self.parameter_type {
            ParameterType::String => json!({ "type": "string" }),
            ParameterType::StringList => json!({ "type": "array", "items": { "type": "string" } }),
            ParameterType::Boolean => json!({ "type": "boolean" }),
            ParameterType::Integer => json!({ "type": "integer" }),
            ParameterType::Enum(values) => json!({ "type": "string", "enum": values }),
            ParameterType::Object(members) => build_object_schema(members).into(),
            ParameterType::RuleKeys => {
                let names = RULE_KEYS.iter().map(|key| key.name);
                let names: Vec<_> = names.filter(|name| siblings.iter().all(|sibling| sibling.name != *name)).collect();
                json!({ "type": "object", "description": names.join(" ") })
            }
        };
        if !self.description.is_empty() {
            schema["description"] = self.description.into();
        }
        schema
    }
}

fn build_object_schema(params: &[ToolParameter]) -> JsonObject {
    let properties: JsonObject = params.iter().map(|param| (param.name.into(), param.to_json_schema(params))).collect();
    let required: Vec<_> = params.iter().filter(|param| param.is_required).map(|param| param.name).collect();
    let mut schema = JsonObject::from_iter([("type".into(), "object".into())]);
    if !properties.is_empty() {
        schema.insert("properties".into(), properties.into());
    }
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

impl ToolDefinition {
    /// Returns whether `name` is this tool's name with the `pathrule_` prefix.
    pub fn matches_name(&self, name: &str) -> bool {
        name.strip_prefix(TOOL_NAME_PREFIX) == Some(self.name)
    }

    /// Builds this tool's `tools/list` entry for `catalog_kind`.
    pub fn to_mcp_tool(&self, catalog_kind: CatalogKind) -> rmcp::model::Tool {
        let name = [TOOL_NAME_PREFIX, self.name].concat();
        if catalog_kind == CatalogKind::Local {
            return build_mcp_tool(
                name,
                self.description,
                self.access,
                &[self.params, &[ToolParameter::new_string("cwd")]].concat(),
            );
        }
        // The team server has one layer, and stores no state between calls.
        let mut description = self.description;
        for marker in LOCAL_ONLY_MARKERS {
            if let Some((shared_part, _)) = description.split_once(marker) {
                description = shared_part;
            }
        }
        let params = self.params.iter().copied().filter(|param| param.name != "layer");
        build_mcp_tool(
            name,
            description,
            self.access,
            &Vec::from_iter(params.chain([ToolParameter::new_string("workspace_id")])),
        )
    }
}

/// Builds a `tools/list` entry, with an input schema from `params` and annotations from `access`.
pub fn build_mcp_tool(
    name: String,
    description: &'static str,
    access: ToolAccess,
    params: &[ToolParameter],
) -> rmcp::model::Tool {
    let annotations = ToolAnnotations::new()
        .read_only(access == ToolAccess::Read)
        .destructive(access == ToolAccess::Change)
        .open_world(false);
    rmcp::model::Tool::new(name, description, build_object_schema(params)).with_annotations(annotations)
}
