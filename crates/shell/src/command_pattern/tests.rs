//! Tests of command patterns. No command is executed.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::CommandPattern;
use crate::extract_simple_commands;

fn matches_line(pattern: &CommandPattern, line: &str) -> bool {
    extract_simple_commands(line, Path::new("/repo")).iter().any(|command| pattern.matches_command(command))
}

/// Checks each `(pattern, matching lines, other lines)`. The lines are separated by ` · `.
fn assert_matches(cases: &[(&str, &str, &str)]) {
    let mut mismatches = Vec::new();
    for (source, matching_lines, other_lines) in cases {
        let pattern = CommandPattern::parse_pattern(source).unwrap();
        for (lines, expected) in [(matching_lines, true), (other_lines, false)] {
            for line in lines.split(" · ").filter(|line| matches_line(&pattern, line) != expected) {
                mismatches.push(format!("`{source}` on `{line}`: expected {expected}"));
            }
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn program_with_directory_matches_only_that_directory() {
    assert_matches(&[
        (
            "./node_modules/.bin/*",
            "./node_modules/.bin/tsc · web/node_modules/.bin/tsc -b · cd node_modules/.bin && ./tsc · \
             $ROOT/node_modules/.bin/tsc · node node_modules/.bin/tsc · anything ./node_modules/.bin/tsc",
            "ls · git revert HEAD · npx tsc · ls node_modules/.bin/tsc · ./bin/tsc · cd node_modules/.bin && ls · $X/a",
        ),
        ("scripts/deploy.sh", "./scripts/deploy.sh · cd scripts; bash deploy.sh · $D/deploy.sh", "old/deploy.sh"),
        ("./gradlew test", "./gradlew test · android/gradlew test", "./gradlew build"),
        ("./*", "./a", "/bin/ls · ls"),
        ("/usr/bin/python3", "/usr/bin/python3 a.py", ".venv/usr/bin/python3 · python3"),
        ("~/bin/*", "~/bin/a · $HOME/bin/a", "bin/a"),
    ]);
}

#[test]
fn leading_assignment_must_be_in_the_environment() {
    assert_matches(&[
        (
            "TZ=UTC yarn test",
            "TZ=UTC yarn test · A=1 TZ='UTC' yarn run test · env TZ=UTC yarn test · export TZ=UTC; yarn test · \
             TZ=UTC; export TZ; yarn test · TZ=UTC sh -c 'yarn test' · echo | TZ=UTC yarn test · \
             npx cross-env TZ=UTC yarn test · anything TZ=UTC yarn test · declare -x TZ=UTC; yarn test",
            "yarn test · TZ=CET yarn test · TZ=UTC; yarn test · TZ=UTC ls; yarn test · (export TZ=UTC); yarn test · \
             export TZ=UTC; unset TZ; yarn test · export TZ=UTC; env -u TZ yarn test · TZ=UTC env -i yarn test · \
             export TZ=UTC; TZ=CET yarn test · yarn test TZ=UTC",
        ),
        ("ENV=prod*|live *", "ENV=production a · ENV=live b", "ENV=dev a · a"),
        ("export AWS_*", "export AWS_KEY=1", "export A=1"),
    ]);
}

#[test]
fn wildcard_matches_option_values() {
    assert_matches(&[
        ("kubectl --context prod* delete", "kubectl delete a --context=prod-eu", "kubectl --context dev delete prod-1"),
        ("mysql *prod*", "mysql --host=prod.db · mysql -h prod.db · mysql -hprod.db", "mysql -h dev.db"),
        ("git commit *WIP*", "git commit -m 'WIP: a' · git commit --message=WIP", "git commit -m done"),
        ("git *--no-verify*", "git commit --no-verify", "git commit -m 'Avoid --no-verify'"),
        ("psql -c *DROP*", "psql --command 'drop table a'", "psql -f drop.sql"),
        (
            "clickhouse-client '*INSERT INTO*'",
            "clickhouse-client --query='insert  into a' · clickhouse-client <<EOF\nInsert\ninto a\nEOF",
            "clickhouse-client -q 'SELECT 1'",
        ),
    ]);
}

#[test]
fn equivalent_spellings_match_each_other() {
    assert_matches(&[
        ("yarn build", "yarn run build · yarn workspace web build", "npm run build · yarn add build"),
        ("pnpm run lint", "pnpm lint · pnpm --filter web lint · pnpm run-script lint", "pnpm run lint:fix"),
        ("yarn run test:*", "yarn test:e2e", "yarn test"),
        ("yarn install", "yarn · yarn --frozen-lockfile", "yarn --version · yarn run install"),
        ("npm test", "npm t · npm run test", "npm run t"),
        ("npm run test", "npm test · npm t", "npm run build"),
        ("npm install", "npm i · npm add zod", "npm run install · npm ci"),
        (
            "npm|pnpm|yarn|bun add",
            "npm i zod · npm add zod · pnpm install -D zod · yarn add zod · bun a zod",
            "npm install · npm i --omit dev · pnpm install --filter web · yarn",
        ),
        ("bun test", "bun test", "bun run test"),
        ("npx prisma", "npm exec prisma · npm x prisma", "npm install prisma"),
        ("npm", "npm ci", "npx tsc"),
        ("pip install", "pip3 install a · pip3.12 install a · python3 -m pip install a", "pipx install a"),
        ("python -m pip install", "pip install a · python3 -m pip install a", "pip list"),
        ("python", "python a.py", "python3 a.py"),
        ("python manage.py flush", "python3 manage.py flush", "python3 manage.py test"),
        ("cargo test -p core", "cargo t --package core · dotenvx run cargo test -p core", "cargo test -p cli"),
        ("rm -rf", "rm --recursive --force a · rm -Rf a", "rm -r a"),
        ("git commit --no-verify", "git commit -n", "git push -n"),
        ("git branch -D", "git branch --delete --force a", "git branch -d a"),
        ("git push --delete", "git push origin :a · git push -d origin a", "git push origin a:a"),
        ("gh pr create --draft", "gh pr create -d", "gh pr create -t draft"),
        ("* --all-features", "cargo test --all-features · just test --all-features", "cargo test"),
    ]);
}

#[test]
fn dry_run_matches_only_a_pattern_that_names_its_option() {
    assert_matches(&[
        ("npm publish", "npm publish --dry-run=false · npm publish --dry-run false", "npm publish --dry-run"),
        ("npm run deploy", "npm run deploy --dry-run", "npm run build"),
        ("npm publish --dry-run", "npm publish --dry-run", "npm publish"),
        ("git clean -fdn", "git clean -fd --dry-run · git clean -ndf", "git clean -fd"),
        ("git clean --dry-run", "git clean -n", "git clean -f"),
        ("rsync --delete", "rsync -a --delete a b", "rsync -an --delete a b"),
        ("git fetch", "git fetch -n", "git fetch --dry-run"),
        ("sudo", "sudo apt-get install --dry-run a", "apt-get install a"),
    ]);
}

#[test]
fn ambiguous_program_name_matches_only_after_a_marker() {
    assert_matches(&[
        ("rm", "anything -- rm a", "anything rm a · docker rm a · aws s3 rm a · anything cache rm a"),
        ("rm -rf", "anything rm -rf a", "docker rm -rf a · anything echo rm -rf a"),
        ("deploy.sh", "anything ./deploy.sh", "shellcheck ./deploy.sh · anything scripts/deploy.sh"),
    ]);
}

#[test]
fn wrapper_option_with_attached_value_is_a_command() {
    assert_matches(&[
        (
            "git push -f",
            "infisical run --command='git push -f' · infisical run --command 'git push -f' · \
             anything --cmd='A=1 git push -f' · anything run --script='ls && git push -f' · \
             infisical run --env dev -c 'git push -f' · doppler run -c dev --command='git push -f' · \
             doppler run -c dev -- git push -f · anything --name=a git push -f",
            "infisical run --command='git push' · anything run --message='git push -f' · \
             anything --script='git push -f' · echo --command='git push -f' · anything --command=",
        ),
        ("reboot", "anything --command=reboot · anything --command reboot", "anything run --mode=reboot"),
    ]);
}

#[test]
fn pattern_that_matches_everything_or_nothing_is_an_error() {
    for (source, expected) in [
        ("*", "every command"),
        ("git|** *", "every command"),
        ("A=1", "program's name"),
        ("'git push'", "remove the quotes"),
        ("$ git push", "shell prompt"),
        ("node_modules/.bin/", "node_modules/.bin/*"),
        ("Bash(git push:*)", "not a program's name"),
        ("git.*push", "regex"),
        ("/git push/", "regex"),
        ("git push.*--force", "regex"),
        ("git push.+-f", "regex"),
        ("git push .*-f", "regex"),
        ("git push.* --force", "regex"),
        ("git push --force.*", "regex"),
        ("yarn add.*lodash", "regex"),
        ("tool deploy.*--prod", "regex"),
        ("npm, yarn", "as a list"),
        ("npm install, yarn add", "as a list"),
        ("git push -f, npm publish", "as a list"),
        ("git branch -d, git tag -d", "as a list"),
        ("echo a > .env", "shell syntax"),
        ("npm start &", "shell syntax"),
        ("git push <remote>", "placeholder"),
        ("git push —force", "typographic dash"),
        ("git commit -m “wip”", "typographic quote"),
        ("rm -rf $DIR", "expanded by the shell"),
        ("`git push`", "backtick"),
        ("npm (install|add)", "parentheses"),
        ("git commit -m ''", "empty word"),
    ] {
        let message = CommandPattern::parse_pattern(source).expect_err(source);
        assert!(message.contains(expected), "{source}: {message}");
    }
    for source in [
        "grep '>' *",
        "rm -rf $HOME/*",
        "rm .*",
        "psql '*a > b*'",
        "mkfs.*",
        "rm *.*",
        "cat .env.*",
        "git add .env.*.local",
        "git add .*",
        "git *.env.*",
        "rm app.*-old",
        "yarn test.*",
        "mvn -Dmaven.test.*",
        "docker run --cap-add a,b",
        "cut -d, -f1",
        "cut -d , -f1",
        "tool --separator=, a",
        "sed s,a,b,",
        "echo 'a,' b",
    ] {
        assert!(CommandPattern::parse_pattern(source).is_ok(), "{source}");
    }
}

fn generate_words() -> impl Strategy<Value = String> {
    let words =
        "git npm yarn npx python tool push add run install -m pip -f -n -- - * | a|b é -é -éé A=1 ./ ~/a : + ''";
    prop::collection::vec(prop::sample::select(words.split(' ').collect::<Vec<_>>()), 0..6)
        .prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn valid_pattern_does_not_panic_or_match_unrelated_command(source in generate_words(), line in generate_words()) {
        if let Ok(pattern) = CommandPattern::parse_pattern(&source) {
            matches_line(&pattern, &line);
            matches_line(&pattern, &source);
            prop_assert!(!matches_line(&pattern, "unrelated"), "{}", source);
        }
    }
}
