//! MCP revision 2026-07-28, which has no session. Each request repeats parts of its body in headers.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use pathrule_transport::jsonrpc::{RawMessage, get_member, parse_members, parse_string};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use serde_json::value::RawValue;

use super::diagnostics::print_warning;
use super::session::PROTOCOL_VERSION_HEADER;

const PROTOCOL_VERSION_META_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const HEADER_ANNOTATION: &str = "x-mcp-header";

/// Returns the protocol revision in the `_meta` of `message`. Only stateless messages have one.
pub fn get_stateless_version(message: &RawMessage) -> Option<HeaderValue> {
    let params = message.params.filter(|params| params.get().contains("protocolVersion"))?;
    parse_string(get_member(get_member(params, "_meta")?, PROTOCOL_VERSION_META_KEY)?)?.parse().ok()
}

/// A tool argument that must be repeated in a header.
struct HeaderBinding {
    /// The property names that lead from `arguments` to the value.
    path: Vec<String>,
    header: HeaderName,
}

/// The header bindings of the tools that the server has listed, by tool name.
#[derive(Default)]
pub struct ToolHeaderRegistry(HashMap<String, Vec<HeaderBinding>>);

impl ToolHeaderRegistry {
    /// Builds the headers for `message`: the protocol `version`, the method, the target name and the bound arguments.
    pub fn build_headers(&self, message: &RawMessage, version: HeaderValue) -> HeaderMap {
        let mut headers = HeaderMap::from_iter([(PROTOCOL_VERSION_HEADER, version)]);
        let Some(method) = message.method.as_deref() else { return headers };
        headers.insert("mcp-method", encode_header_value(method));
        let name_key = match method {
            "tools/call" | "prompts/get" => "name",
            "resources/read" => "uri",
            "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
            _ => return headers,
        };
        let params = message.params.map(parse_members).unwrap_or_default();
        let Some(name) = params.get(name_key).copied().and_then(parse_string) else { return headers };
        headers.insert("mcp-name", encode_header_value(&name));
        if method == "tools/call"
            && let Some(bindings) = self.0.get(&name)
            && let Some(&arguments) = params.get("arguments")
        {
            for binding in bindings {
                let argument = binding.path.iter().try_fold(arguments, |object, key| get_member(object, key));
                if let Some(text) = argument.and_then(format_primitive) {
                    headers.insert(binding.header.clone(), encode_header_value(&text));
                }
            }
        }
        headers
    }

    /// Records the header bindings in a `tools/list` response. If some tools have invalid bindings, returns the text of
    /// `response` without those tools. Otherwise returns `None`.
    pub fn register_tools(&mut self, response: &RawMessage) -> Option<String> {
        let tools_json = get_member(response.result?, "tools")?.get();
        let tools: Vec<&RawValue> = serde_json::from_str(tools_json).ok()?;
        let valid_tools: Vec<&str> =
            tools.iter().filter(|tool| self.register_tool(tool)).map(|tool| tool.get()).collect();
        let start = tools_json.as_ptr().addr() - response.text.as_ptr().addr();
        let (prefix, suffix) = (&response.text[..start], &response.text[start + tools_json.len()..]);
        (valid_tools.len() < tools.len()).then(|| format!("{prefix}[{}]{suffix}", valid_tools.join(",")))
    }

    /// Records the header bindings of `tool`. Returns `false` and prints a warning if they are invalid.
    fn register_tool(&mut self, tool: &RawValue) -> bool {
        let tool = parse_members(tool);
        let Some(name) = tool.get("name").copied().and_then(parse_string) else { return true };
        self.0.remove(&name);
        let Some(schema) = tool.get("inputSchema").filter(|schema| schema.get().contains(HEADER_ANNOTATION)) else {
            return true;
        };
        let mut bindings = Vec::new();
        let schema = serde_json::from_str(schema.get()).map_err(|_| "is in a schema that cannot be read");
        match schema.and_then(|schema| collect_header_bindings(&schema, Some(&[]), &mut bindings)) {
            Ok(()) => {
                self.0.insert(name, bindings);
                true
            }
            Err(reason) => {
                print_warning(&format!("left out the tool {name:?}: an {HEADER_ANNOTATION} {reason}"));
                false
            }
        }
    }
}

/// Appends the bindings in `schema` to `bindings`, or returns why one is invalid. `path` is the chain of `properties`
/// that leads to `schema`, or `None` if another keyword does.
fn collect_header_bindings(
    schema: &Value,
    path: Option<&[String]>,
    bindings: &mut Vec<HeaderBinding>,
) -> Result<(), &'static str> {
    if let Some(schemas) = schema.as_array() {
        for subschema in schemas {
            collect_header_bindings(subschema, None, bindings)?;
        }
        return Ok(());
    }
    let Some(keywords) = schema.as_object() else { return Ok(()) };
    for (keyword, value) in keywords {
        match keyword.as_str() {
            HEADER_ANNOTATION => {
                let path = path.filter(|path| !path.is_empty()).ok_or("is not on a plain property")?;
                let name = value.as_str().filter(|name| !name.is_empty());
                let header = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
                let header: HeaderName = header.ok_or("is not a header name")?;
                if !is_primitive(&schema["type"]) {
                    return Err("is on a property that is not a string, integer or boolean");
                }
                if bindings.iter().any(|binding| binding.header == header) {
                    return Err("is used twice");
                }
                bindings.push(HeaderBinding { path: path.to_vec(), header });
            }
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                let Some(subschemas) = value.as_object() else { continue };
                let path = if keyword == "properties" { path } else { None };
                for (name, subschema) in subschemas {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect_header_bindings(subschema, path.as_deref(), bindings)?;
                }
            }
            // The values of these keywords are data, not schemas.
            "const" | "default" | "enum" | "examples" => {}
            _ => collect_header_bindings(value, None, bindings)?,
        }
    }
    Ok(())
}

fn is_primitive(schema_type: &Value) -> bool {
    match schema_type {
        Value::Array(schema_types) => {
            schema_types.iter().filter(|schema_type| *schema_type != "null").all(is_primitive)
        }
        schema_type => matches!(schema_type.as_str(), Some("string" | "integer" | "boolean")),
    }
}

/// Returns the text of a string, number or boolean, or `None` for any other `value`.
fn format_primitive(value: &RawValue) -> Option<String> {
    match value.get().as_bytes().first()? {
        b'"' => parse_string(value),
        b'n' | b'[' | b'{' => None,
        _ => Some(value.get().to_owned()),
    }
}

/// Encodes `text` as a header value. Base64 is used if `text` is not printable ASCII, has surrounding whitespace, or
/// looks like the Base64 form.
fn encode_header_value(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let encoded = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    encoded.try_into().expect("printable ASCII is a valid header value")
}
