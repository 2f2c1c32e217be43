//! The long and short options that have the same meaning.

use crate::command::contains_word;
use crate::options::{Argument, ParsedArguments};

/// Returns the comma-separated groups of interchangeable options of `program` and its `subcommand`.
fn get_option_synonyms(program: &str, subcommand: &str) -> &'static str {
    match (program, subcommand) {
        ("git", "push") => "-f --force,-d --delete,-u --set-upstream,-n --dry-run,-o --push-option,--all --branches",
        ("git", "commit") => "-n --no-verify,-a --all,-m --message,-s --signoff,-S --gpg-sign,-F --file",
        ("git", "add" | "stage") => "-A --all,-f --force,-u --update,-p --patch,-n --dry-run",
        ("git", "clean" | "rm" | "mv") => "-f --force,-n --dry-run",
        ("git", "branch" | "tag") => "-d --delete,-f --force",
        ("git", "checkout" | "fetch" | "worktree") => "-f --force",
        ("git", "switch") => "-f --force --discard-changes,-c --create,-C --force-create",
        ("git", "rebase") => "-i --interactive,-x --exec",
        ("git", "pull") => "-r --rebase,-f --force",
        ("git", "restore") => "-S --staged,-W --worktree,-s --source",
        ("git", "stash") => "-u --include-untracked,-a --all",
        ("gh", "pr") => "-d --draft,-B --base,-t --title,-b --body,-R --repo",
        ("gh", "api") => "-X --method",
        ("gh", _) => "-R --repo",
        ("rm" | "cp", _) => "-r -R --recursive,-f --force",
        ("mv" | "ln", _) => "-f --force",
        ("chmod" | "chown" | "chgrp", _) => "-R --recursive",
        ("sed" | "gsed", _) => "-i --in-place",
        ("rsync", _) => "-n --dry-run,-a --archive,-r --recursive",
        ("make", _) => "-n --dry-run --just-print,-j --jobs,-B --always-make,-f --file,-C --directory",
        ("curl", _) => "-X --request,-k --insecure,-d --data,-H --header,-o --output,-L --location,-u --user",
        ("npm", _) => "-g --global,-D --save-dev,-E --save-exact,-f --force,-w --workspace,-y --yes",
        ("pnpm", _) => "-g --global,-D --save-dev,-E --save-exact,-r --recursive,-F --filter,-w --workspace-root",
        ("yarn", _) => "-D --dev,-E --exact",
        ("bun", _) => "-g --global,-d -D --dev,-E --exact,-f --force",
        ("cargo", _) => "-p --package,-r --release,-F --features,--workspace --all,-j --jobs",
        ("kubectl" | "oc" | "helm", _) => "-n --namespace,-A --all-namespaces,-l --selector,-o --output",
        ("docker" | "podman", "compose") | ("docker-compose", _) => "-v --volumes,-d --detach",
        ("docker" | "podman", "run") => "-v --volume,-d --detach,-p --publish,-e --env,-u --user",
        ("docker" | "podman", "rm" | "rmi" | "system" | "image" | "volume" | "container") => "-f --force,-a --all",
        ("jest", _) => "-u --updateSnapshot",
        ("vitest", _) => "-u --update",
        ("psql", _) => "-c --command,-h --host,-d --dbname,-f --file",
        ("terraform" | "tofu", _) => "-auto-approve --auto-approve,-destroy --destroy,-target --target",
        _ if program.starts_with("pip") => "-U --upgrade,-r --requirement,-e --editable,-i --index-url",
        _ => "",
    }
}

/// Returns the words of the group in the comma-separated `groups` that contains `word`, other than `word`.
pub(super) fn list_synonyms<'a>(word: &'a str, groups: &'static str) -> impl Iterator<Item = &'static str> + use<'a> {
    let group = groups.split(',').find(|group| contains_word(word, group)).unwrap_or_default();
    group.split_whitespace().filter(move |synonym| *synonym != word)
}

/// Parses `words`, the arguments of `program`, and inserts each option's synonyms before it.
pub(super) fn parse_with_synonyms<'a>(program: &str, words: &'a [String]) -> Vec<Argument<'a>> {
    let parsed = ParsedArguments::parse_for_program(program, words);
    let operands = parsed.get_operands();
    let subcommand = operands.first().copied().unwrap_or_default();
    let mut groups = get_option_synonyms(program, subcommand);
    if program == "gh" && operands.get(1) == Some(&"merge") {
        groups = "-d --delete-branch,-s --squash,-m --merge,-r --rebase,-R --repo";
    }
    let mut arguments = Vec::new();
    if (program, subcommand) == ("git", "branch")
        && (parsed.has_option("-D") || parsed.has_option("-d --delete") && parsed.has_option("-f --force"))
    {
        arguments.extend(["-D", "-d", "--delete", "-f", "--force"].map(|name| Argument::Option(name.into(), None)));
    }
    for argument in parsed.0 {
        if let Argument::Option(name, value) = &argument {
            arguments.extend(list_synonyms(name, groups).map(|synonym| Argument::Option(synonym.into(), *value)));
        }
        arguments.push(argument);
    }
    arguments
}
