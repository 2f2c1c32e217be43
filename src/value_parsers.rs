//! Clap value parsers that several commands use.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pathrule_install::{CLIENTS, Client};
use pathrule_shared::item::ParseEnumError;

/// Creates a parser that accepts one of `words`, which the help and the completion scripts list.
pub fn create_enum_parser<T: FromStr<Err = ParseEnumError> + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| word.parse())
}

/// Creates a parser that accepts the name of one of [`CLIENTS`].
pub fn create_client_parser() -> impl TypedValueParser<Value = &'static dyn Client> {
    let names = PossibleValuesParser::new(CLIENTS.iter().map(|client| client.get_name()));
    names.try_map(|name| pathrule_install::find_client_by_name(&name).ok_or("no such client"))
}
