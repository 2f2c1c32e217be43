//! Enums whose variants are written as single words in files, JSON and command-line arguments.

/// The error for a string that names no variant of a [`word_enum!`](crate::word_enum) type.
#[derive(Debug, thiserror::Error)]
#[error("`{input}` is not one of {}", allowed_values.join(", "))]
pub struct ParseEnumError {
    /// The rejected string.
    pub input: String,
    /// The word of each variant.
    pub allowed_values: &'static [&'static str],
}

/// Declares an enum with one word per variant, which `Display`, `FromStr` and serde all use.
///
/// `FromStr` ignores ASCII case and surrounding whitespace.
#[macro_export]
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            /// Every variant, in declaration order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            /// The word of each variant, in declaration order.
            pub const WORDS: &[&str] = &[$($word),+];

            /// Returns this variant's word.
            pub fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::word_enum::ParseEnumError;

            fn from_str(input: &str) -> Result<Self, Self::Err> {
                match Self::ALL.iter().find(|variant| variant.as_str().eq_ignore_ascii_case(input.trim())) {
                    Some(variant) => Ok(*variant),
                    None => Err($crate::word_enum::ParseEnumError { input: input.into(), allowed_values: Self::WORDS }),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
