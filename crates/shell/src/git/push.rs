//! Resolves the remote and the branches that a `git push` updates.

use super::repository::{Configuration, Repository};
use crate::command::{Branch, SimpleCommand};
use crate::options::{self, Argument, ParsedArguments};

/// The parsed arguments of a `git push`.
pub(crate) struct PushArguments<'a> {
    command: &'a SimpleCommand,
    arguments: ParsedArguments<'a>,
    remote: Option<&'a str>,
    refspecs: Vec<&'a str>,
}

impl<'a> PushArguments<'a> {
    /// Parses `command`. Returns `None` if it is not a `git push`.
    pub(crate) fn parse_command(command: &'a SimpleCommand) -> Option<Self> {
        if command.program != "git" || !command.arguments.iter().any(|word| word == "push") {
            return None;
        }
        let arguments = ParsedArguments::parse_for_program("git", &command.arguments);
        let mut operands = arguments.get_operands().into_iter();
        if operands.next()? != "push" {
            return None;
        }
        let remote = operands.next().or(arguments.get_option_value("--repo"));
        Some(Self { command, arguments, remote, refspecs: operands.collect() })
    }

    /// Returns the command's arguments, followed by the options that its refspecs imply. Reads no file.
    pub(crate) fn get_words_with_implied_options(&self) -> Vec<String> {
        let implied_options = self.refspecs.iter().filter_map(|refspec| get_implied_option(refspec));
        self.command.arguments.iter().cloned().chain(implied_options.map(String::from)).collect()
    }

    /// Returns equivalent arguments for each updated branch: `push OPTIONS REMOTE BRANCH`, and the same without
    /// `REMOTE`. `BRANCH` is omitted if it is unknown. Reads git's files.
    pub(crate) fn resolve_explicit_spellings(&self) -> Vec<Vec<String>> {
        let command = self.command;
        let mut repository = None;
        if !command.is_directory_unknown {
            repository = Repository::find_repository(&command.working_directory, command.file_system);
        }
        let mut configuration = repository.as_ref().map(Repository::read_configuration).unwrap_or_default();
        let global_options =
            ParsedArguments::parse_leading_options(&command.arguments, options::get_options_with_values("git")).0;
        for (key, value) in global_options.get_option_values("-c").iter().filter_map(|entry| entry.split_once('=')) {
            configuration.add_entry(key, value);
        }
        let branch = match command.resolve_branch() {
            Branch::Named(name) => Some(name),
            Branch::Detached | Branch::Unknown => None,
        };
        let get_branch_value = |name| configuration.get_value(&format!("branch.{}.{name}", branch.as_ref()?));
        let remote = self
            .remote
            .or(get_branch_value("pushremote"))
            .or(configuration.get_value("remote.pushdefault"))
            .or(get_branch_value("remote"))
            .unwrap_or("origin");

        let mut prefix = vec!["push".to_owned()];
        for argument in &self.arguments.0[global_options.0.len()..] {
            match argument {
                Argument::Option(name, Some(value)) => prefix.push(format!("{name}={value}")),
                Argument::Option(name, None) if name != "--" => prefix.push(name.clone()),
                _ => {}
            }
        }
        let mut spellings = vec![[&prefix[..], &[remote.into()]].concat()];
        for refspec in self.get_effective_refspecs(&configuration, remote, branch.as_deref()) {
            let mut prefix = prefix.clone();
            prefix.extend(get_implied_option(&refspec).map(String::from));
            for destination in list_destinations(&refspec, branch.as_deref(), repository.as_ref()) {
                spellings.push([&prefix[..], &[remote.into(), destination.clone()]].concat());
                spellings.push([&prefix[..], &[destination]].concat());
            }
        }
        spellings
    }

    /// Returns the refspecs of the command or, if it has none, those that its options and `configuration` imply.
    fn get_effective_refspecs(&self, configuration: &Configuration, remote: &str, branch: Option<&str>) -> Vec<String> {
        let mode = configuration.get_value("push.default").unwrap_or("simple");
        let map_to_upstream = |refspec: &str| match configuration
            .get_value(&format!("branch.{}.merge", refspec.trim_start_matches('+')))
        {
            Some(upstream) if matches!(mode, "upstream" | "tracking") && !self.arguments.has_option("-d --delete") => {
                format!("{refspec}:{upstream}")
            }
            _ => refspec.into(),
        };
        if !self.refspecs.is_empty() {
            return self.refspecs.iter().map(|refspec| map_to_upstream(refspec)).collect();
        }
        let configured_refspecs = configuration.get_values(&format!("remote.{remote}.push"));
        match mode {
            _ if self.arguments.has_option("--mirror") => vec!["+:".into()],
            _ if self.arguments.has_option("--all --branches") => vec![":".into()],
            _ if self.arguments.has_option("--tags") => Vec::new(),
            _ if !configured_refspecs.is_empty() => configured_refspecs.into_iter().map(String::from).collect(),
            "matching" => vec![":".into()],
            "nothing" => Vec::new(),
            _ => branch.map(map_to_upstream).into_iter().collect(),
        }
    }
}

/// Returns `--force` for `+main` and `--delete` for `:main`.
fn get_implied_option(refspec: &str) -> Option<&'static str> {
    if refspec.starts_with('+') {
        return Some("--force");
    }
    (refspec.len() > 1 && refspec.starts_with(':')).then_some("--delete")
}

/// Returns the remote branches that `refspec` updates while `branch` is checked out.
fn list_destinations(refspec: &str, branch: Option<&str>, repository: Option<&Repository>) -> Vec<String> {
    let destination = refspec.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
    match destination.strip_prefix("refs/heads/").or(destination.strip_prefix("heads/")).unwrap_or(destination) {
        "HEAD" | "@" => branch.map(String::from).into_iter().collect(),
        "" | "*" => {
            let mut names = repository.map(Repository::list_branches).unwrap_or_default();
            names.extend(branch.map(String::from));
            names
        }
        name => vec![name.into()],
    }
}
