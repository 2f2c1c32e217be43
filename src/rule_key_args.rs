//! The options of `add` and `edit` that set a rule's checks, conditions and examples: one for each rule key.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, ArgMatches, Command};
use pathrule_format::rule_keys::{KeyRole, KeyValue, ListSyntax, RULE_KEYS, RuleKey};
use pathrule_service::write::convert_rule_values;
use serde_json::Value;

/// The rule keys whose options were given, each with its value for a patch.
pub struct RuleKeyArgs(pub Vec<(&'static str, Value)>);

/// The long option name of each of [`RULE_KEYS`].
static OPTION_NAMES: LazyLock<Vec<String>> =
    LazyLock::new(|| RULE_KEYS.iter().map(|key| key.name.replace('_', "-")).collect());

fn define_option(key: &RuleKey, option_name: &'static str) -> Arg {
    let heading = match key.role {
        KeyRole::Check => "Checks of a rule (repeat an option for several patterns)",
        KeyRole::Condition => "Conditions of a rule",
        KeyRole::Example => "Examples of a rule",
    };
    let option = Arg::new(key.name).long(option_name).help(key.summary).help_heading(heading);
    let define_switch = |option: Arg| option.num_args(0..=1).require_equals(true).default_missing_value("true");
    match key.value {
        KeyValue::List(syntax, ..) => {
            let value_name = match syntax {
                ListSyntax::Regex => "REGEX",
                ListSyntax::Code => "PATTERN",
                ListSyntax::Command | ListSyntax::Commands => "COMMAND",
                ListSyntax::Glob => "GLOB",
                ListSyntax::Tool => "TOOL",
                ListSyntax::Text => "TEXT",
            };
            let allows_hyphen = matches!(syntax, ListSyntax::Regex | ListSyntax::Text);
            option.action(ArgAction::Append).value_name(value_name).allow_hyphen_values(allows_hyphen)
        }
        KeyValue::Flag(..) => define_switch(option).value_name("BOOL").value_parser(["true", "false"]),
        KeyValue::ReadOnly => define_switch(option).value_name("MODE").value_parser(["true", "false", "existing"]),
        KeyValue::LineCount => option.value_name("COUNT"),
    }
}

impl clap::Args for RuleKeyArgs {
    fn augment_args(command: Command) -> Command {
        command.args(RULE_KEYS.iter().zip(&*OPTION_NAMES).map(|(key, name)| define_option(key, name)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for RuleKeyArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut keys = Vec::new();
        for key in RULE_KEYS {
            if let Some(values) = matches.get_many::<String>(key.name) {
                keys.push((key.name, convert_rule_values(key, &Vec::from_iter(values.cloned()))));
            }
        }
        Ok(Self(keys))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
