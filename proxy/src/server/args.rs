//! Parses tool arguments leniently, as models send them: `null` for an omitted argument, `"3"` for 3, and an object as
//! a JSON string.

use std::str::FromStr;

use pathrule_service::types::{Result, ServiceError};
use pathrule_shared::item::ParseEnumError;
use serde_json::{Map, Value};

/// The arguments of one tool call, by name.
///
/// Each getter returns `None` for an omitted argument, and an `InvalidArgs` error for one of the wrong type.
#[derive(Default)]
pub struct ToolArguments(pub Map<String, Value>);

fn build_type_error(name: &str, expected_type: &str) -> ServiceError {
    ServiceError::invalid_arguments(format!("`{name}` must be {expected_type}"))
}

impl ToolArguments {
    /// Returns the argument `name`, unless it is absent or `null`.
    pub fn get_value(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// Returns the string argument `name`. A blank string counts as omitted.
    pub fn get_string(&self, name: &str) -> Result<Option<&str>> {
        match self.get_value(name) {
            None => Ok(None),
            Some(Value::String(text)) if text.trim().is_empty() => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(build_type_error(name, "a string")),
        }
    }

    /// Returns the string argument `name`, and fails if it is omitted.
    pub fn require_string(&self, name: &str) -> Result<&str> {
        self.get_string(name)?.ok_or_else(|| ServiceError::invalid_arguments(format!("`{name}` is required")))
    }

    /// Parses the string argument `name` as an enum. The error lists the allowed values.
    pub fn get_enum<T: FromStr<Err = ParseEnumError>>(&self, name: &str) -> Result<Option<T>> {
        let parse =
            |text: &str| text.parse().map_err(|error| ServiceError::invalid_arguments(format!("`{name}`: {error}")));
        self.get_string(name)?.map(parse).transpose()
    }

    /// Deserializes the argument `name`, parsing a string as JSON. `expected_type` describes `T` in the error.
    fn decode_value<T: serde::de::DeserializeOwned>(&self, name: &str, expected_type: &str) -> Result<Option<T>> {
        let decoded = match self.get_value(name) {
            None => return Ok(None),
            Some(Value::String(text)) if text.trim().is_empty() => return Ok(None),
            Some(Value::String(text)) => serde_json::from_str(text),
            Some(value) => T::deserialize(value),
        };
        decoded.map(Some).map_err(|_| build_type_error(name, expected_type))
    }

    /// Returns the boolean argument `name`.
    pub fn get_boolean(&self, name: &str) -> Result<Option<bool>> {
        self.decode_value(name, "true or false")
    }

    /// Returns the integer argument `name`, which must fit in a `u32`.
    pub fn get_integer(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.decode_value::<u32>(name, "a whole number")?.map(|count| count as usize))
    }

    /// Returns the members of the object argument `name`. An empty object counts as omitted.
    pub fn get_object(&self, name: &str) -> Result<Option<Self>> {
        Ok(self.decode_value::<Map<_, _>>(name, "an object")?.filter(|members| !members.is_empty()).map(Self))
    }

    /// Returns the argument `name`, which is a list of strings or one string. A blank string yields an empty list.
    pub fn get_string_list(&self, name: &str) -> Result<Option<Vec<String>>> {
        match (self.decode_value(name, "a list of strings"), self.get_value(name)) {
            (Err(_), Some(Value::String(element))) => Ok(Some(vec![element.clone()])),
            (Ok(None), Some(_)) => Ok(Some(Vec::new())),
            (list, _) => list,
        }
    }
}
