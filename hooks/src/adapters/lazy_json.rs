//! A JSON object whose values are decoded on access.
//!
//! A large tool result is only skipped, and a field with an unexpected type does not affect the other fields.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use serde::Deserializer as _;
use serde::de::Visitor;
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// A possibly truncated JSON object. A getter treats a null value or one of another type as absent.
#[derive(Default, Hash)]
pub struct LazyJsonObject<'a> {
    /// The key and the undecoded value of each field, in source order.
    fields: Vec<(&'a str, &'a str)>,
    /// Whether the text ends before the closing brace. The last value may then be incomplete.
    is_truncated: bool,
}

impl<'a> LazyJsonObject<'a> {
    /// Splits `json` into fields, up to its end or its first syntax error. Returns `None` unless it starts with `{`.
    pub fn parse_json(json: &'a str) -> Option<Self> {
        let mut rest = json.trim_start().strip_prefix('{')?;
        let mut object = Self { fields: Vec::with_capacity(16), is_truncated: true };
        while let Some((key, after_key)) = split_first_value(rest)
            && let Some(after_colon) = after_key.trim_start().strip_prefix(':')
        {
            let (value, after_value) = split_first_value(after_colon).unwrap_or((after_colon, ""));
            object.fields.push((key.trim_matches('"'), value));
            rest = after_value.trim_start();
            match rest.strip_prefix(',') {
                Some(after_comma) => rest = after_comma,
                None => break,
            }
        }
        object.is_truncated = !rest.trim_start().starts_with('}');
        Some(object)
    }

    /// Returns whether the object lacks its closing brace.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    /// Returns the JSON text of the last field named `key`, unless it is absent or null.
    pub fn get_raw_value(&self, key: &str) -> Option<&'a str> {
        self.fields.iter().rfind(|(name, _)| *name == key).map(|(_, value)| *value).filter(|value| *value != "null")
    }

    /// Returns whether `key` has a non-null value.
    pub fn contains_key(&self, key: &str) -> bool {
        self.get_raw_value(key).is_some()
    }

    /// Returns the first of the alternative `keys` that is present, or the empty string.
    pub fn find_first_key<'k>(&self, keys: &[&'k str]) -> &'k str {
        keys.iter().copied().find(|key| self.contains_key(key)).unwrap_or_default()
    }

    /// Returns the key that is present and equals the first of the space-separated lowercase `names`, ignoring case,
    /// `_` and `-`. Returns the empty string if there is none.
    pub fn find_similar_key(&self, names: &str) -> &'a str {
        for name in names.split_ascii_whitespace() {
            for (key, value) in &self.fields {
                let letters = key.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase());
                if letters.eq(name.bytes()) && *value != "null" {
                    return key;
                }
            }
        }
        ""
    }

    /// Returns the string under `key`. It is borrowed unless it contains escapes.
    pub fn get_str(&self, key: &str) -> Option<Cow<'a, str>> {
        decode_json_string(self.get_raw_value(key)?)
    }

    /// Returns the string under `key` as an owned value.
    pub fn get_string(&self, key: &str) -> Option<String> {
        self.get_str(key).map(Cow::into_owned)
    }

    /// Returns the string under `key`, unless it is empty. Use it for values such as ids.
    pub fn get_nonempty_string(&self, key: &str) -> Option<String> {
        self.get_string(key).filter(|value| !value.is_empty())
    }

    /// Returns the nonempty string under `key` as a path.
    pub fn get_path(&self, key: &str) -> Option<PathBuf> {
        self.get_nonempty_string(key).map(PathBuf::from)
    }

    /// Returns whether `key` is `true` or `"true"`. Models sometimes quote a boolean, and clients accept that.
    pub fn get_bool(&self, key: &str) -> bool {
        matches!(self.get_raw_value(key), Some("true" | "\"true\""))
    }

    /// Returns the integer under `key`.
    pub fn get_integer(&self, key: &str) -> Option<i64> {
        self.get_raw_value(key)?.parse().ok()
    }

    /// Returns the object under `key`, or an empty object.
    pub fn get_object(&self, key: &str) -> Self {
        self.get_raw_value(key).and_then(Self::parse_json).unwrap_or_default()
    }

    /// Returns the objects in the array under `key`. A single object is treated as an array of one.
    pub fn iter_objects(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.iter_raw_values(key).filter_map(Self::parse_json)
    }

    /// Returns the strings in the array under `key`. A single string is treated as an array of one.
    pub fn iter_strings(&self, key: &str) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        self.iter_raw_values(key).filter_map(decode_json_string)
    }

    fn iter_raw_values(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let values = match self.get_raw_value(key) {
            Some(raw_value) => match serde_json::from_str::<Vec<&RawValue>>(raw_value) {
                Ok(elements) => elements.into_iter().map(RawValue::get).collect(),
                Err(_) => vec![raw_value],
            },
            None => Vec::new(),
        };
        values.into_iter()
    }
}

/// Splits `json` into its first complete value and the remaining text.
fn split_first_value(json: &str) -> Option<(&str, &str)> {
    let mut values = Deserializer::from_str(json).into_iter::<&RawValue>();
    let value = values.next()?.ok()?;
    Some((value.get(), &json[values.byte_offset()..]))
}

/// Decodes a JSON string, and replaces lone surrogates.
///
/// JavaScript clients send a lone surrogate when they truncate an emoji. Rejecting the string would leave the whole
/// edit unchecked, so it is deserialized as bytes.
pub fn decode_json_string(json: &str) -> Option<Cow<'_, str>> {
    struct LossyStringVisitor;
    impl<'de> Visitor<'de> for LossyStringVisitor {
        type Value = Cow<'de, str>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
            Ok(decode_utf8_lossy(bytes))
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
            Ok(decode_utf8_lossy(bytes).into_owned().into())
        }
    }
    Deserializer::from_str(json).deserialize_bytes(LossyStringVisitor).ok()
}

/// Decodes `bytes` like `String::from_utf8_lossy`, which alone is several times slower on valid UTF-8.
pub fn decode_utf8_lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn truncated_json_yields_complete_values_or_none(path in ".*", text in r#"[a"\\{}\[\],:\né😀]*"#, pretty: bool) {
            let value = json!({ "n": 1, "input": { "path": path, "list": [text], "text": text }, "last": null });
            let json = if pretty { format!("{value:#}") } else { value.to_string() };
            for end in json.char_indices().map(|(index, c)| index + c.len_utf8()) {
                let object = LazyJsonObject::parse_json(&json[..end]).unwrap();
                prop_assert_eq!(object.is_truncated(), end < json.len());
                let input = object.get_object("input");
                for (key, expected) in [("path", &path), ("text", &text)] {
                    prop_assert!(input.get_string(key).map_or(object.is_truncated(), |actual| actual == *expected));
                }
                prop_assert!(input.contains_key("text") || input.is_truncated() || !input.contains_key("path"));
            }
        }
    }
}
