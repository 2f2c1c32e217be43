//! Edits JSON as a concrete syntax tree, which preserves comments, key order and indentation.

use std::path::Path;

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::text::{BOM, read_text};

/// Accepts comments and trailing commas, as editors do, and no other extension of JSON.
const JSONC_PARSE_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Reads `file` as JSON with comments. Returns null if it is missing, unreadable or invalid.
pub fn read_json(file: &Path) -> Value {
    parse_json(&read_text(file).ok().flatten().unwrap_or_default())
}

/// Parses `text` as JSON with comments. Returns null if it is invalid.
pub fn parse_json(text: &str) -> Value {
    let root = CstRootNode::parse(text.trim_start_matches(BOM), &JSONC_PARSE_OPTIONS).ok();
    root.and_then(|root| root.to_serde_value()).unwrap_or_default()
}

/// Applies `edit` to the root object of `text`, which is created if `text` is empty. Fails if `text` is not a JSON
/// object.
pub fn apply_addition(text: &str, edit: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let root = parse_syntax_tree(text)?;
    edit(&root.object_value_or_create().context("the top level is not an object")?)?;
    Ok(root.to_string())
}

/// Applies `edit` to the root object of `text`. Returns an empty string if `edit` leaves the object empty, and fails if
/// `text` is not valid JSON.
pub fn apply_removal(text: &str, edit: impl FnOnce(&CstObject)) -> Result<String> {
    let root = parse_syntax_tree(text)?;
    if let Some(object) = root.object_value() {
        edit(&object);
    }
    let remaining = root.to_string();
    Ok(if remaining != text && is_empty_container(&remaining) { String::new() } else { remaining })
}

fn parse_syntax_tree(text: &str) -> Result<CstRootNode> {
    CstRootNode::parse(text, &JSONC_PARSE_OPTIONS).context("not valid JSON")
}

/// Finds the last property of `object` named `name`, which is the one that clients use.
pub fn find_property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

/// Returns the value of the property `name` of `object`.
pub fn get_property_value(object: &CstObject, name: &str) -> Option<Value> {
    find_property(object, name)?.value()?.to_serde_value()
}

/// Returns the object at `name` in `parent`, inserting an empty one if absent. Fails if the value has another type.
pub fn get_or_insert_object(parent: &CstObject, name: &str) -> Result<CstObject> {
    let property =
        find_property(parent, name).unwrap_or_else(|| parent.append(name, CstInputValue::Object(Vec::new())));
    property.object_value().with_context(|| format!("`{name}` is not an object"))
}

/// Returns the array at `name` in `parent`, inserting an empty one if absent. Fails if the value has another type.
pub fn get_or_insert_array(parent: &CstObject, name: &str) -> Result<CstArray> {
    let property = find_property(parent, name).unwrap_or_else(|| parent.append(name, CstInputValue::Array(Vec::new())));
    property.array_value().with_context(|| format!("`{name}` is not a list"))
}

/// Sets the property `name` of `object` to `value`. An equal value is not rewritten.
pub fn set_property(object: &CstObject, name: &str, value: &Value) {
    match find_property(object, name) {
        Some(_) if get_property_value(object, name).as_ref() == Some(value) => {}
        Some(property) => property.set_value(to_cst_input(value)),
        None => _ = object.append(name, to_cst_input(value)),
    }
}

/// Removes `property` if its value is an empty object or array that contains no comment.
pub fn remove_empty_property(property: CstObjectProp) {
    if property.value().as_ref().map(CstNode::to_string).is_some_and(|text| is_empty_container(&text)) {
        property.remove();
    }
}

/// Returns whether `text` is `{}` or `[]`, ignoring whitespace.
pub fn is_empty_container(text: &str) -> bool {
    matches!(&*text.split_whitespace().take(3).collect::<String>(), "{}" | "[]")
}

/// Converts `value` for insertion into a syntax tree.
pub fn to_cst_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(elements) => CstInputValue::Array(elements.iter().map(to_cst_input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, value)| (key.clone(), to_cst_input(value))).collect())
        }
    }
}
