//! Git neither hides what a script wrote, nor makes an agent responsible for other people's commits.

use super::{Checkout, VIOLATION, run_in_both_sizes};

/// Creates the branch `theirs`, which violates or removes every rule, and returns to `main`.
fn create_violating_branch(checkout: &Checkout) {
    checkout.run_git_line("checkout -q -b theirs");
    checkout.append_text("web/app.ts", "console.log('theirs');\n");
    checkout.write_file("gen/a.ts", "theirs\n");
    checkout.write_file("src/lib.rs", "theirs\n");
    checkout.write_file(".pathrule/rules/other.md", "Theirs.\n");
    checkout.remove_file(".pathrule/rules/no-push.md");
    checkout.commit_all();
    checkout.run_git_line("checkout -q main");
}

fn prepare_branches(checkout: &Checkout) {
    checkout.write_rule("no-push", "forbid_command: git push", "");
    checkout.commit_all();
    create_violating_branch(checkout);
}

#[test]
fn branch_switch_by_any_means_is_not_reported() {
    run_in_both_sizes(|checkout| {
        prepare_branches(checkout);
        for command in ["git checkout theirs", "gh pr checkout 12", "sleep 1 && make"] {
            checkout.run_script("a", command, || checkout.run_git_line("checkout -q theirs"));
            checkout.assert_reported("a", &[]);
            checkout.run_git_line("checkout -q main");
        }
    });
}

#[test]
fn merge_reports_only_what_script_adds() {
    for merge in [
        "merge -q theirs",
        "merge -q --no-ff -m x theirs",
        "merge -q --no-ff --no-commit theirs",
        "merge -q --squash theirs",
    ] {
        run_in_both_sizes(|checkout| {
            prepare_branches(checkout);
            checkout.run_script("a", &format!("git {merge} && make"), || {
                checkout.run_git_line(merge);
                checkout.append_text("web/app.ts", VIOLATION);
            });
            checkout.assert_reported("a", &["web/app.ts:3"]);
        });
    }
}

#[test]
fn restoring_read_only_file_from_another_commit_is_reported() {
    run_in_both_sizes(|checkout| {
        prepare_branches(checkout);
        checkout.run_script("a", "./restore.sh", || checkout.run_git_line("checkout -q theirs -- gen/a.ts"));
        checkout.assert_reported("a", &["gen/a.ts"]);
    });
}

#[test]
fn commit_and_new_branch_do_not_hide_violation() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "python x.py && git commit -am x && git checkout -b f", || {
            checkout.append_text("web/app.ts", VIOLATION);
            checkout.commit_all();
            checkout.run_git_line("checkout -q -b f");
        });
        checkout.assert_reported("a", &["web/app.ts:2"]);
    });
}

#[test]
fn violation_is_reported_under_its_new_name() {
    run_in_both_sizes(|checkout| {
        checkout.run_script("a", "python x.py", || checkout.append_text("web/old.ts", VIOLATION));
        checkout
            .run_script("a", "git mv web/old.ts web/moved.ts", || checkout.run_git_line("mv web/old.ts web/moved.ts"));
        checkout.assert_reported("a", &["web/moved.ts:2"]);
    });
}

#[test]
fn applied_stash_excuses_its_content_but_not_script() {
    run_in_both_sizes(|checkout| {
        checkout.append_text("web/app.ts", "console.log('stashed by the user');\n");
        checkout.run_git_line("stash -q");
        checkout.run_script("a", "git stash pop && python x.py", || {
            checkout.run_git_line("stash pop -q");
            checkout.append_text("web/app.ts", VIOLATION);
        });
        checkout.assert_reported("a", &["web/app.ts:3"]);
    });
}

#[test]
fn own_stash_does_not_hide_violation() {
    run_in_both_sizes(|checkout| {
        checkout.append_text("web/app.ts", "console.log('the user');\n");
        checkout.run_script("a", "python x.py; git stash; true; git stash pop", || {
            checkout.append_text("web/old.ts", VIOLATION);
            checkout.run_git_line("stash -q");
            checkout.run_git_line("stash pop -q");
        });
        checkout.assert_reported("a", &["web/old.ts:2"]);

        checkout.run_script("b", "python x.py && git stash", || {
            checkout.append_text("web/app.ts", VIOLATION);
            checkout.run_git_line("stash -q");
        });
        checkout.run_script("b", "git stash pop", || checkout.run_git_line("stash pop -q"));
        checkout.assert_reported("b", &["web/app.ts:3"]);
    });
}

#[test]
fn generator_output_that_git_merges_is_not_reported() {
    for commands in [&["stash -q", "merge -q theirs", "stash pop -q"][..], &["rebase -q --autostash theirs"]] {
        let checkout = Checkout::new(0);
        checkout.write_file("gen/a.ts", "1\n2\n3\n4\n5\n");
        checkout.commit_all();
        checkout.run_git_line("checkout -q -b theirs");
        checkout.append_text("gen/a.ts", "theirs\n");
        checkout.commit_all();
        checkout.run_git_line("checkout -q main");
        checkout.run_script("a", "make generate", || checkout.write_file("gen/a.ts", "ours\n2\n3\n4\n5\n"));
        for command in commands {
            checkout.run_script("a", &format!("git {command}"), || checkout.run_git_line(command));
        }
        assert_eq!(checkout.read_file("gen/a.ts"), "ours\n2\n3\n4\n5\ntheirs\n");
        checkout.assert_reported("a", &[]);
    }
}

#[test]
fn violation_committed_on_packed_branch_is_reported() {
    run_in_both_sizes(|checkout| {
        checkout.run_git_line("pack-refs --all");
        checkout.run_script("a", "python3 fix.py && git commit -am x", || {
            checkout.append_text("web/old.ts", VIOLATION);
            checkout.commit_all();
            checkout.run_git_line("pack-refs --all");
        });
        checkout.assert_reported("a", &["web/old.ts:2"]);
    });
}
