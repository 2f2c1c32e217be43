//! The equivalent spellings of programs and subcommands.

use super::arguments::{ANY_OPERAND, ArgumentPattern};
use super::option_synonyms::list_synonyms;
use super::words::Alternatives;
use crate::command::contains_word;
use crate::options::{self, ParsedArguments};

/// Programs that are equivalent to another program's subcommand: `npx` is `npm exec`.
const SUBCOMMAND_PROGRAMS: [(&str, &str, &str); 4] =
    [("npx", "npm", "exec"), ("bunx", "bun", "x"), ("pnpx", "pnpm", "dlx"), ("docker-compose", "docker", "compose")];

/// Returns the comma-separated groups of interchangeable subcommands of `program`.
fn get_subcommand_aliases(program: &str) -> &'static str {
    match program {
        "npm" => {
            "install i in add,ci clean-install ic,uninstall un remove rm r unlink,update up upgrade,run run-script,\
             test t tst,exec x,ls list,view info show,link ln,init create,config c"
        }
        "pnpm" => "install i,remove rm uninstall un,update up upgrade,run run-script,test t tst,list ls,link ln",
        "bun" => "install i,add a,remove rm uninstall,create c",
        "cargo" => "build b,check c,doc d,run r,test t,remove rm",
        "git" => "add stage",
        "brew" => "uninstall remove rm,list ls",
        "helm" => "uninstall delete del un,list ls",
        _ => "",
    }
}

/// Returns whether `PROGRAM NAME` and `PROGRAM run NAME` both run the package script `name`.
fn is_script_shorthand(program: &str, name: &str) -> bool {
    const COMMON_BUILTINS: &str = "run run-script install i add remove rm uninstall update upgrade link unlink init \
                                   create publish exec audit outdated why patch info help";
    let builtins = match program {
        "npm" => return contains_word(name, "test t tst start stop restart"),
        "pnpm" => "dlx up un ln ls list pack prune rebuild import fetch dedupe deploy config store env setup root bin",
        "yarn" => "dlx up pack rebuild dedupe config cache set version workspace workspaces global bin node npm",
        "bun" => "a c x test build pm repl",
        _ => return false,
    };
    !contains_word(name, COMMON_BUILTINS) && !contains_word(name, builtins)
}

/// Returns the programs and arguments that are equivalent to `program` with `pattern`, including that one.
pub(super) fn list_pattern_spellings(program: &str, pattern: ArgumentPattern) -> Vec<(String, ArgumentPattern)> {
    let mut spellings = Vec::new();
    let mut add_spelling = |program: &str, mut leading: Vec<Alternatives>, unordered: &[Alternatives]| {
        if let Some(names) = leading.first_mut() {
            for name in names.clone() {
                names.extend(list_synonyms(&name, get_subcommand_aliases(program)).map(String::from));
            }
        }
        spellings.push((program.to_owned(), ArgumentPattern { leading, unordered: unordered.to_vec() }));
    };
    let ArgumentPattern { leading, unordered } = &pattern;
    let prepend_word = |word: &str, rest: &[Alternatives]| [&[vec![word.to_owned()]], rest].concat();
    let starts_with =
        |names: &str| leading.first().is_some_and(|first| first.iter().any(|name| contains_word(name, names)));
    // Returns `words` with only those first alternatives that are script names, or `None` if there is none.
    let retain_scripts = |words: &[Alternatives]| {
        let mut words = words.to_vec();
        words.first_mut()?.retain(|name| is_script_shorthand(program, name));
        for name in &mut words[0] {
            if program != "yarn" && contains_word(name, "t tst") {
                *name = "test".into();
            }
        }
        (!words[0].is_empty()).then_some(words)
    };

    let mut own_leading = leading.clone();
    // `install` with a package is `add`, but `install` alone adds nothing.
    if contains_word(program, "npm pnpm bun") && starts_with("add") && !starts_with("install i") {
        let packages = if leading.len() > 1 { leading[1..].to_vec() } else { vec![vec![ANY_OPERAND.into()]] };
        add_spelling(program, prepend_word("install", &packages), unordered);
        if program == "npm" {
            own_leading[0].retain(|name| name != "add");
        }
    }
    add_spelling(program, own_leading, unordered);
    if let Some(words) = retain_scripts(leading) {
        add_spelling(program, prepend_word("run", &words), unordered);
    }
    if starts_with("run run-script") {
        if let Some(words) = retain_scripts(&leading[1..]) {
            add_spelling(program, words, unordered);
        }
        // In `yarn run test:*`, the script's name is the wildcard.
        let has_script_wildcard = unordered.iter().flatten().any(|word| !word.starts_with(['-', '*']));
        if leading.len() == 1 && has_script_wildcard && contains_word(program, "pnpm yarn bun") {
            add_spelling(program, Vec::new(), unordered);
        }
    }
    for (short_program, long_program, subcommand) in SUBCOMMAND_PROGRAMS {
        // A rule that forbids only the program's name may be there to require the other spelling.
        if program == short_program && !leading.is_empty() {
            add_spelling(long_program, prepend_word(subcommand, leading), unordered);
        } else if program == long_program && leading.len() > 1 && starts_with(subcommand) {
            add_spelling(short_program, leading[1..].to_vec(), unordered);
        }
    }
    if program.starts_with("python")
        && let Some(index) = unordered.iter().position(|words| words == &["-m=pip"])
    {
        add_spelling("pip", leading.clone(), &[&unordered[..index], &unordered[index + 1..]].concat());
    }
    if program == "git" && starts_with("push") && leading.iter().flatten().any(|word| word.contains(['/', ':'])) {
        let to_branch = |word: &String| word.trim_start_matches("HEAD:").trim_start_matches("refs/heads/").to_owned();
        add_spelling(program, leading.iter().map(|words| words.iter().map(to_branch).collect()).collect(), unordered);
    }
    spellings
}

/// Returns the usual spelling of `words`, the arguments of `program`, if it differs from them.
pub(super) fn rewrite_arguments(program: &str, words: &[String]) -> Option<Vec<String>> {
    match program {
        "yarn" => {
            let (options, rest) =
                ParsedArguments::parse_leading_options(words, options::get_options_with_values(program));
            match rest {
                [] if !options.has_option("-v -h --version --help") => Some([&["install".into()], words].concat()),
                [subcommand, _name, rest @ ..] if subcommand == "workspace" => Some(rest.to_vec()),
                _ => None,
            }
        }
        "kill" | "pkill" | "killall" => {
            let rest = match words {
                [option, signal, rest @ ..] if option == "-s" && contains_word(signal, "9 KILL SIGKILL") => rest,
                [option, rest @ ..] if contains_word(option, "-KILL -SIGKILL") => rest,
                _ => return None,
            };
            Some([&["-9".into()], rest].concat())
        }
        _ => None,
    }
}
