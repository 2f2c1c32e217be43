//! `pathrule why`: the outcome and the reason that it reports for each item.

use super::create_policy_sandbox;

#[test]
fn why_reports_outcome_and_reason_for_path_command_and_prompt() {
    let sandbox = create_policy_sandbox();
    for (args, id, expected_outcome, expected_reason) in [
        (&["web/app.ts"][..], "use-logger", "delivered", "covers it"),
        (&["--path", "web/notes.md"], "use-logger", "near_miss", "globs"),
        (&["web/app.ts"], "no-eval", "silent", "elsewhere"),
        (&["--command", "sudo git push -f"], "no-force-push", "denies", "git push --force|-f"),
        (&["git push -f"], "no-force-push", "denies", "git push --force|-f"),
        (&["--command", "git push"], "no-force-push", "near_miss", "no command matches"),
        (&["--command", "npm i"], "pnpm-only", "near_miss", "forbidden only in `/web`"),
        (&["--command", "rm -r src"], "generated-code", "denies", "src/generated/api.ts"),
        (&["should", "I", "log", "through", "the", "logger"], "use-logger", "delivered", "match the prompt"),
        (&["--prompt", "hello"], "use-logger", "silent", "no word"),
    ] {
        let explanation = sandbox.run_json(&[&["why"], args].concat());
        let entry = explanation["items"].as_array().unwrap().iter().find(|entry| entry["id"] == id).unwrap();
        assert!(
            entry["outcome"] == expected_outcome && entry["reason"].as_str().unwrap().contains(expected_reason),
            "{args:?}: {entry}"
        );
    }
    assert_eq!(sandbox.run_pathrule(&["why"]).status, Some(2));
}
