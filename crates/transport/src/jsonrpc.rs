//! Inspects JSON-RPC messages without re-serializing them, so that a forwarded message keeps its original bytes.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The error code for input that is not valid JSON.
pub const PARSE_ERROR: i64 = -32700;
/// The error code for JSON that is not a valid request.
pub const INVALID_REQUEST: i64 = -32600;
/// The error code for an unknown method.
pub const METHOD_NOT_FOUND: i64 = -32601;
/// The MCP error code for an unknown resource URI.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// The error code for a failure between the proxy and the server.
pub const TRANSPORT_ERROR: i64 = -32000;

/// The source text of one JSON-RPC message, and its top-level members.
#[derive(Deserialize)]
pub struct RawMessage<'a> {
    /// The source text of the message.
    #[serde(skip)]
    pub text: &'a str,
    #[serde(borrow)]
    jsonrpc: Option<Cow<'a, str>>,
    /// The request id. `None` if it is absent or `null`.
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    /// The method name. `None` in a response.
    pub method: Option<String>,
    /// The parameters of a request or notification.
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    /// The result of a successful response. A `null` result is `Some`.
    #[serde(borrow, default, deserialize_with = "deserialize_preserving_null")]
    pub result: Option<&'a RawValue>,
    /// The error object of a failed response.
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

fn deserialize_preserving_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> RawMessage<'a> {
    /// Parses `text` as one message or a batch. Returns `None` if the batch is empty or any member is not a JSON-RPC
    /// 2.0 message.
    pub fn parse_messages(text: &'a str) -> Option<Vec<Self>> {
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        if !text.starts_with('[') {
            return Some(vec![Self::parse_single_message(text)?]);
        }
        let batch: Vec<&RawValue> = serde_json::from_str(text).ok().filter(|batch: &Vec<_>| !batch.is_empty())?;
        batch.into_iter().map(|member| Self::parse_single_message(member.get())).collect()
    }

    fn parse_single_message(text: &'a str) -> Option<Self> {
        let message: Self = serde_json::from_str(text).ok()?;
        let has_content = message.method.is_some() || message.result.is_some() || message.error.is_some();
        (text.starts_with('{') && message.jsonrpc.as_deref() == Some("2.0") && has_content)
            .then_some(Self { text, ..message })
    }

    /// Returns whether this message is a response, as opposed to a request or notification.
    pub fn is_response(&self) -> bool {
        self.method.is_none()
    }

    /// Returns whether this message is the response to the request `id`.
    pub fn is_response_to(&self, id: &RawValue) -> bool {
        self.is_response() && self.id.is_some_and(|message_id| is_same_id(message_id, id))
    }

    /// Returns the message as one newline-terminated line. In valid JSON, an unescaped line ending can only be
    /// whitespace between tokens, so it is safe to remove.
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = Vec::with_capacity(self.text.len() + 1);
        for part in self.text.split('\n').flat_map(|part| part.split('\r')) {
            line.extend_from_slice(part.as_bytes());
        }
        line.push(b'\n');
        line
    }

    /// Formats the result or error of this message as a response to the request `id`.
    pub fn format_with_id(&self, id: &RawValue) -> String {
        let (key, value) = if self.error.is_some() { ("error", self.error) } else { ("result", self.result) };
        format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{}}}"#, value.unwrap_or(RawValue::NULL))
    }

    /// Returns the `code` of the error object, or `None` if there is no error with an integer code.
    pub fn get_error_code(&self) -> Option<i64> {
        get_member(self.error?, "code")?.get().parse().ok()
    }
}

/// Returns whether two request ids are equal. Numbers are compared as text, because they may overflow every numeric
/// type. Strings are compared after unescaping.
pub fn is_same_id(left: &RawValue, right: &RawValue) -> bool {
    left.get() == right.get() || parse_string(left).is_some_and(|left| Some(left) == parse_string(right))
}

/// Returns the members of `object` by key. The map is empty if `object` is not a JSON object.
pub fn parse_members(object: &RawValue) -> HashMap<String, &RawValue> {
    serde_json::from_str(object.get()).unwrap_or_default()
}

/// Returns the member `key` of `object`, or `None` if it is absent or `object` is not a JSON object.
pub fn get_member<'a>(object: &'a RawValue, key: &str) -> Option<&'a RawValue> {
    parse_members(object).remove(key)
}

/// Returns the unescaped text of `value`, or `None` if it is not a JSON string.
pub fn parse_string(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}

/// Formats a newline-terminated error response to the request `id`. `message` is prefixed with `pathrule proxy: `.
pub fn format_error_line(id: &RawValue, code: i64, message: &str) -> Vec<u8> {
    let error: Value = json!({ "code": code, "message": format!("pathrule proxy: {message}") });
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"error\":{error}}}\n").into_bytes()
}

/// Recovers the id of a malformed or oversized request from its first bytes (`head`) and last bytes (`tail`).
///
/// Returns `None` unless the id precedes `params` or is one of the last members.
pub fn recover_request_id(head: &[u8], tail: &[u8]) -> Option<Box<RawValue>> {
    let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
    // The id of a response was chosen by the server, and identifies none of the client's requests.
    if !head.contains("\"method\"") && !tail.contains("\"method\"") {
        return None;
    }
    let parse_id = |object: &str| Some(serde_json::from_str::<RawMessage>(object).ok()?.id?.to_owned());
    let leading_members = head.split("\"params\"").next()?.trim_end_matches([',', ' ', '}']);
    if let Some(id) = parse_id(&format!("{leading_members}}}")) {
        return Some(id);
    }
    let trailing_members = &tail[tail.rfind("\"id\"")?..];
    parse_id(&format!("{{{trailing_members}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_random_json(random: &mut fastrand::Rng, depth: u8) -> Value {
        let generate_text = |random: &mut fastrand::Rng| {
            (0..random.usize(..6)).map(|_| random.choice(['a', ' ', '\n', '\r', '"', '\\', '日']).unwrap()).collect()
        };
        match random.u8(..if depth == 0 { 3 } else { 5 }) {
            0 => Value::Null,
            1 => random.i64(..).into(),
            2 => Value::String(generate_text(random)),
            3 => (0..random.usize(..4)).map(|_| generate_random_json(random, depth - 1)).collect(),
            _ => Value::Object(
                (0..random.usize(..4))
                    .map(|_| (generate_text(random), generate_random_json(random, depth - 1)))
                    .collect(),
            ),
        }
    }

    #[test]
    fn to_line_removes_line_endings_and_preserves_value() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let value = json!({ "jsonrpc": "2.0", "id": 1, "result": generate_random_json(&mut random, 3) });
            let text = format!("{value:#}").replace('\n', random.choice(["\n", "\r\n", "\r"]).unwrap());
            let line = RawMessage::parse_messages(&text).unwrap()[0].to_line();
            assert_eq!(line.iter().position(|byte| b"\r\n".contains(byte)), Some(line.len() - 1));
            assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), value);
        }
    }

    #[test]
    fn recover_request_id_ignores_nested_ids_and_responses() {
        for (text, expected_id) in [
            (r#"{"id": 4, "method": "m", "params": {"id": 9, "#, Some("4")),
            (r#"{"method":"m","params":{"a":oops},"jsonrpc":"2.0","id":"x"}"#, Some("\"x\"")),
            (r#"{"id":4,"method":"no-version"}"#, Some("4")),
            (r#"{"method":"m","params":{"a":oops,"id":9}}"#, None),
            (r#"{"result":oops,"id":9}"#, None),
        ] {
            assert_eq!(
                recover_request_id(text.as_bytes(), text.as_bytes()).as_deref().map(RawValue::get),
                expected_id,
                "{text}"
            );
        }
    }
}
