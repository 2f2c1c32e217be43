//! Which items the hook delivers to an agent, on which event, and in which order.

use pathrule_shared::instructions::AGENT_INSTRUCTIONS;
use serde_json::json;

use crate::sandbox::{ProcessOutput, Sandbox};

/// Returns the ids of the items whose full text is in `reply`, in order.
fn get_delivered_ids(reply: ProcessOutput) -> Vec<String> {
    let context = reply.get_context();
    let labels = context
        .lines()
        .filter(|line| line.starts_with("## "))
        .filter_map(|line| line.rsplit_once(" [")?.1.split_once(' '));
    labels.map(|(_, rest)| rest.split([';', ']']).next().unwrap().to_owned()).collect()
}

const NO_ITEMS: [&str; 0] = [];

/// Creates a workspace with one rule, `api`, scoped to the directory `api`.
fn create_api_rule_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("api", "path: api", "Validate every input.");
    sandbox
}

#[test]
fn session_start_delivers_instructions_rules_and_memory_titles() {
    let sandbox = create_api_rule_sandbox();
    sandbox.write_rule("everywhere", "title: Small commits", "Commit in small steps.");
    sandbox.write_rule("typescript", "globs: *.ts", "No any.");
    sandbox.write_memory("history", "title: Why we left Mongo", "Joins were the reason.");
    sandbox.write_memory("queue", "title: The queue retries\npath: api", "Three times.");
    sandbox.write_file("api/a.ts", "");

    let agent = sandbox.create_agent("one");
    let start_reply = agent.start_session("startup");
    let context = start_reply.get_context();
    assert!(context.starts_with(AGENT_INSTRUCTIONS) && AGENT_INSTRUCTIONS.len() < 1200);
    assert!(
        context.contains("Why we left Mongo") && !context.contains("Joins") && !context.contains("queue"),
        "{context}"
    );
    assert_eq!(get_delivered_ids(start_reply), ["everywhere"]);
    assert_eq!(agent.start_session("resume").stdout, "");

    let subdirectory_agent = sandbox.create_agent("two").with_field("cwd", sandbox.get_path("api"));
    assert_eq!(get_delivered_ids(subdirectory_agent.start_session("startup")), ["api", "everywhere"]);
    // Listing a title does not mark the item as delivered. A workspace-wide memory is delivered only for a prompt.
    assert_eq!(get_delivered_ids(subdirectory_agent.send_read_call("api/a.ts")), ["queue", "typescript"]);
}

#[test]
fn rule_is_delivered_once_per_version() {
    let sandbox = create_api_rule_sandbox();
    let agent = sandbox.create_agent("s");
    assert_eq!(agent.send_read_call("apis/a.ts").stdout, "");
    let count_deliveries = |text: &str| {
        (0..30).filter(|index| agent.send_read_call(&format!("api/{index}.ts")).get_context().contains(text)).count()
    };
    assert_eq!(count_deliveries("Validate every input."), 1);
    sandbox.write_rule("api", "path: api", "Validate with zod.");
    assert_eq!(count_deliveries("Validate with zod."), 1);
}

#[test]
fn shell_command_delivers_rules_for_files_in_its_arguments() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("db", "path: db/**", "Migrations are append-only.");
    sandbox.write_file("db/a.sql", "");
    for command in ["cat db/a.sql", "sed -n 1,40p db/a.sql", "cd db && head a.sql"] {
        assert_eq!(get_delivered_ids(sandbox.create_agent(command).send_shell_call(command)), ["db"], "{command}");
    }
    assert_eq!(sandbox.create_agent("echo").send_shell_call("echo hello").stdout, "");
}

#[test]
fn rules_are_delivered_again_after_compaction() {
    let sandbox = create_api_rule_sandbox();
    let agent = sandbox.create_agent("s");
    assert_eq!(get_delivered_ids(agent.send_read_call("api/a.ts")), ["api"]);
    assert!(agent.start_session("compact").get_context().contains("pathrule_get_context"));
    assert_eq!(get_delivered_ids(agent.send_read_call("api/b.ts")), ["api"]);
    assert_eq!(get_delivered_ids(agent.send_read_call("api/c.ts")), NO_ITEMS);
}

#[test]
fn subagent_has_separate_delivery_log() {
    let sandbox = create_api_rule_sandbox();
    for (session_id, first_index) in [("parent-first", 0), ("subagent-first", 1)] {
        let agents = [sandbox.create_agent(session_id), sandbox.create_agent(session_id).with_field("agent_id", "a1")];
        for agent in [&agents[first_index], &agents[1 - first_index]] {
            assert_eq!(get_delivered_ids(agent.send_read_call("api/a.ts")), ["api"]);
            assert_eq!(get_delivered_ids(agent.send_read_call("api/a.ts")), NO_ITEMS);
        }
    }
    let subagent = sandbox.create_agent("s").with_field("agent_id", "a2");
    assert!(subagent.send_event("subagent-start", json!({})).get_context().contains("pathrule_get_context"));
}

#[test]
fn parallel_calls_of_one_agent_deliver_rule_once() {
    let sandbox = create_api_rule_sandbox();
    sandbox.create_agent("warm").start_session("startup");
    let agent = sandbox.create_agent("s");
    let delivery_count = std::thread::scope(|scope| {
        let calls: Vec<_> =
            (0..6).map(|_| scope.spawn(|| get_delivered_ids(agent.send_read_call("api/a.ts")).len())).collect();
        calls.into_iter().map(|call| call.join().unwrap()).sum::<usize>()
    });
    assert_eq!(delivery_count, 1);
}

#[test]
fn rules_over_budget_are_listed_then_delivered_on_later_calls() {
    let sandbox = Sandbox::new();
    for index in 0..40 {
        let front_matter = match index {
            39 => "read_only: true",
            38 => "priority: high",
            _ => "",
        };
        sandbox.write_rule(&format!("r{index:02}"), &format!("path: api\n{front_matter}"), &"word ".repeat(200));
    }
    sandbox.write_memory("note", "path: api", &"memo ".repeat(200));
    let agent = sandbox.create_agent("s");
    let first_reply = agent.send_read_call("api/a.ts");
    let context = first_reply.get_context();
    assert!(context.chars().count() <= 4000, "{}", context.len());
    assert!((0..40).all(|index| context.contains(&format!("r{index:02}"))) && context.contains("note"), "{context}");

    let mut delivered_ids = get_delivered_ids(first_reply);
    assert_eq!(delivered_ids[..2], ["r39", "r38"]);
    delivered_ids.extend((0..20).flat_map(|_| get_delivered_ids(agent.send_read_call("api/a.ts"))));
    delivered_ids.sort();
    // Each rule is delivered once. The memory is only listed, until the agent requests it.
    assert_eq!(delivered_ids, (0..40).map(|index| format!("r{index:02}")).collect::<Vec<_>>());
}

#[test]
fn items_with_deeper_scope_are_delivered_first() {
    let sandbox = create_api_rule_sandbox();
    sandbox.write_rule("a-root", "", "Root.");
    sandbox.write_rule("z-deep", "path: [api/v1, api]", "Deep.");
    assert_eq!(get_delivered_ids(sandbox.create_agent("s").send_read_call("api/v1/a.ts")), ["z-deep", "api", "a-root"]);
}

#[test]
fn reply_is_under_10_000_bytes_for_any_budget() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".pathrule/config.toml", "version = 1\nbudget = 50000\n");
    sandbox.write_rule("broken", "path: ../x", "");
    for index in 0..300 {
        sandbox.write_rule(&format!("規則-{index}"), "", &"日本語\"\\\n".repeat(index));
        sandbox.write_memory(&format!("記憶-{index}"), "", "text");
    }
    let agent = sandbox.create_agent("s");
    for reply in [agent.start_session("startup"), agent.send_read_call("a.ts"), agent.send_read_call("a.ts")] {
        assert!((5000..10_000).contains(&reply.stdout.len()), "{}", reply.stdout.len());
        assert!(reply.get_context().contains(" more."));
    }
}

#[test]
fn item_over_budget_is_delivered_alone_and_item_over_reply_limit_is_listed_once() {
    let sandbox = create_api_rule_sandbox();
    sandbox.write_rule("large", "path: api", &"x".repeat(6000));
    sandbox.write_rule("huge", "path: web", &"y".repeat(20_000));
    let agent = sandbox.create_agent("s");
    assert_eq!(get_delivered_ids(agent.send_read_call("api/a.ts")), ["api"]);
    assert!(agent.send_read_call("api/a.ts").get_context().contains(&"x".repeat(6000)));
    let context = agent.send_read_call("web/a.ts").get_context();
    assert!(context.contains(".pathrule/rules/huge.md") && !context.contains("yyy"), "{context}");
    assert_eq!(agent.send_read_call("web/a.ts").stdout, "");
}

#[test]
fn prompt_delivers_items_by_relevance_path_and_explicit_reference() {
    let sandbox = create_api_rule_sandbox();
    sandbox.write_memory(
        "refunds",
        "title: Refunds are idempotent\npath: billing",
        "Send the idempotency key with each refund.",
    );
    sandbox.write_memory("cache", "title: キャッシュの有効期限\npath: web", "商品のキャッシュは五分で失効する。");
    sandbox.write_skill("release", "description: Cut a version", "Tag, then publish.");
    sandbox.write_file("api/a.ts", "");
    for (prompt, expected) in [
        ("make the refund call idempotent", &["refunds"][..]),
        ("キャッシュの有効期限を変えて", &["cache"]),
        ("tidy `api/a.ts:12`, please", &["api"]),
        ("api/a.tsを直して", &["api"]),
        ("create api/v2/new.ts", &["api"]),
        ("good morning and/or hello, see https://example.com/api/a.ts", &[]),
    ] {
        assert_eq!(get_delivered_ids(sandbox.create_agent(prompt).submit_prompt(prompt)), expected, "{prompt}");
    }
    let delivers_skill =
        |prompt| sandbox.create_agent(prompt).submit_prompt(prompt).get_context().contains("Tag, then publish.");
    assert!(delivers_skill("go on with ::release."));
    assert!(!delivers_skill("use pool::release"));
}

#[test]
fn skill_in_scope_is_delivered_as_title_and_description() {
    let sandbox = Sandbox::new();
    sandbox.write_skill(
        "migrate",
        "name: Add a migration\ndescription: When the schema changes\npath: db",
        "Secret steps.",
    );
    sandbox.write_file(".pathrule/skills/migrate/notes/more.md", "An asset.");
    let context = sandbox.create_agent("s").send_read_call("db/a.sql").get_context();
    assert!(
        context.contains("Add a migration")
            && context.contains("When the schema changes")
            && !context.contains("Secret")
    );
    assert_eq!(sandbox.run_json(&["list"])["problems"], json!([]));
}

#[test]
fn workspace_is_resolved_from_accessed_file_and_worktrees_are_separate() {
    let sandbox = create_api_rule_sandbox();
    sandbox.commit_all();
    sandbox.run_git(&["worktree", "add", "-q", "trees/topic"]);
    sandbox.write_file("trees/topic/.pathrule/rules/api.md", "---\npath: api\n---\nOn the branch.");
    sandbox.write_file("vendor/lib/.git/HEAD", "");
    sandbox.write_rule("vendor", "path: vendor", "Another repository.");

    let outside_agent = sandbox.create_agent("s").with_field("cwd", &sandbox.home_directory);
    assert_eq!(outside_agent.start_session("startup").stdout, "");
    let context = outside_agent.send_read_call("trees/topic/api/a.ts").get_context();
    assert!(context.contains("On the branch.") && !context.contains("Validate"), "{context}");
    assert_eq!(outside_agent.send_read_call("vendor/lib/a.ts").stdout, "");
    assert!(outside_agent.send_read_call("api/a.ts").get_context().contains("Validate"));
}

#[cfg(unix)]
#[test]
fn symlinked_root_resolves_to_same_workspace() {
    let sandbox = create_api_rule_sandbox();
    let symlink_path = sandbox.home_directory.join("link");
    std::os::unix::fs::symlink(&sandbox.repository, &symlink_path).unwrap();
    let agent = sandbox.create_agent("s").with_field("cwd", &symlink_path);
    assert_eq!(
        get_delivered_ids(agent.send_tool_call("Read", json!({ "file_path": symlink_path.join("api/a.ts") }))),
        ["api"]
    );
    assert_eq!(get_delivered_ids(agent.send_read_call("api/a.ts")), NO_ITEMS);
}

#[test]
fn invalid_item_is_reported_to_user_once_per_session() {
    let sandbox = create_api_rule_sandbox();
    sandbox.write_rule("typo", "pth: web", "Text.");
    let agent = sandbox.create_agent("s");
    let start_reply = agent.start_session("startup");
    assert!(start_reply.parse_json()["systemMessage"].as_str().unwrap().contains(".pathrule/rules/typo.md:2"));
    assert_eq!(agent.send_read_call("web/a.ts").stdout, "");
    assert_eq!(get_delivered_ids(agent.send_read_call("api/a.ts")), ["api"]);
}

#[test]
fn context_command_prints_same_text_as_hook() {
    let sandbox = create_api_rule_sandbox();
    sandbox.write_file("api/a.ts", "");
    let delivered = sandbox.create_agent("s").send_read_call("api/a.ts").get_context();
    for args in [&["context", "--path", "/api/a.ts"][..], &["-C", "api", "context", "--path", "a.ts"]] {
        let result = sandbox.run_json(args);
        assert_eq!(result["text"], delivered);
        assert_eq!((&result["items"][0]["id"], &result["items"][0]["reason"]), (&json!("api"), &json!("path")));
    }
    assert!(sandbox.run_pathrule(&["context", "--path", "../x"]).stderr.contains("leaves the workspace"));
}

#[test]
fn rules_over_budget_at_session_start_are_delivered_on_any_tool_call() {
    let sandbox = Sandbox::new();
    for id in ["a", "b", "c"] {
        sandbox.write_rule(id, "", &"Text. ".repeat(250));
    }
    let agent = sandbox.create_agent("s");
    let mut delivered_ids = get_delivered_ids(agent.start_session("startup"));
    assert!(delivered_ids.len() < 3);
    delivered_ids.extend(get_delivered_ids(agent.send_shell_call("git status")));
    assert_eq!(delivered_ids, ["a", "b", "c"]);
    assert_eq!(get_delivered_ids(agent.send_shell_call("git status")), NO_ITEMS);
}

#[test]
fn glob_search_delivers_rules_for_its_directory_prefix() {
    let sandbox = create_api_rule_sandbox();
    assert_eq!(
        get_delivered_ids(sandbox.create_agent("a").send_tool_call("Glob", json!({ "pattern": "api/**/*.ts" }))),
        ["api"]
    );
    assert_eq!(
        get_delivered_ids(
            sandbox.create_agent("b").send_tool_call("Grep", json!({ "pattern": "api/x", "glob": "*.ts" }))
        ),
        NO_ITEMS
    );
}

#[test]
fn skill_path_resolves_from_agent_working_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_skill("deploy", "path: api", "Steps.");
    sandbox.write_file("api/a.ts", "");
    let context =
        sandbox.create_agent("s").with_field("cwd", sandbox.get_path("api")).send_read_call("api/a.ts").get_context();
    let skill_path = context.rsplit_once("To use it, read ").unwrap().1;
    assert!(sandbox.get_path("api").join(skill_path).is_file(), "{context}");
}

#[test]
fn second_invalid_item_is_reported_in_same_session() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("a", "pth: web", "Text.");
    let agent = sandbox.create_agent("s");
    agent.start_session("startup");
    sandbox.write_rule("z", "pth: web", "Text.");
    assert!(agent.send_read_call("x").parse_json()["systemMessage"].as_str().unwrap().contains("z.md"));
}

#[cfg(unix)]
#[test]
fn rule_scoped_to_symlink_applies_to_its_target() {
    let sandbox = Sandbox::new();
    sandbox.write_file("packages/ui/a.ts", "a");
    std::fs::write(sandbox.home_directory.join("secrets"), "a").unwrap();
    std::os::unix::fs::symlink("packages/ui", sandbox.get_path("ui")).unwrap();
    std::os::unix::fs::symlink(sandbox.home_directory.join("secrets"), sandbox.get_path(".env")).unwrap();
    sandbox.write_rule("linked", "path: [ui, .env]\nread_only: true", "Leave it.");
    let agent = sandbox.create_agent("s");
    assert_eq!(get_delivered_ids(agent.send_read_call("ui/a.ts")), ["linked"]);
    let commands = ["echo b > .env", "cd ui && echo b > new.ts", "rm ui/a.ts", "cp x ui/", "mv ui/a.ts ."];
    let replies = commands.map(|command| agent.send_shell_call(command));
    for reply in replies.into_iter().chain([agent.send_write_call("ui/a.ts", "b")]) {
        assert_eq!(reply.get_reply_field("permissionDecision"), "deny", "{reply:?}");
    }
    assert_eq!(agent.send_shell_call("cp ui/a.ts b.ts").get_reply_field("permissionDecision"), "");
}
