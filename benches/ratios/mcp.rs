//! Every MCP tool on an open connection, and every command as a process, with a supervisor and without.

use std::time::Instant;

use serde_json::{Value, json};

use crate::client::{Client, build_initialize_request, build_request};
use crate::generate::{GeneratedWorkspace, generate_workspace};
use crate::sandbox::PATHRULE_EXECUTABLE;
use crate::timer::{self, Samples, report_figure};

const ROUNDS: usize = 40;

/// Samples by row name, in insertion order.
#[derive(Default)]
struct Table(Vec<(String, Samples)>);

impl Table {
    /// Returns the samples of the row `name`, which is inserted if it is absent.
    fn get_row(&mut self, name: &str) -> &mut Samples {
        let index = self.0.iter().position(|(row_name, _)| row_name == name).unwrap_or_else(|| {
            self.0.push((name.into(), Samples::default()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    fn print_report(self, suffix: &str, size: usize) {
        for (name, samples) in self.0 {
            samples.print_report(&format!("{name}{suffix}"), size, None);
        }
    }
}

/// Measures server start-up and every tool, at each of the workspace `sizes`.
pub fn measure_tools(sizes: &[usize]) {
    for &size in sizes {
        let workspace = generate_workspace(size, 6);
        let sandbox = &workspace.sandbox;
        let handshake_input = format!(
            "{}\n{}\n",
            build_initialize_request("2025-11-25", json!({})),
            build_request(1, "tools/list", json!({}))
        );
        let mut samples = Samples::default();
        let replies: Vec<_> = (0..5 * ROUNDS)
            .map(|_| samples.time_against_cat(sandbox, &mut sandbox.create_mcp_command(), handshake_input.as_bytes()))
            .collect();
        samples.print_report("spawn, tools/list and exit", size, Some(15.0));
        report_figure(
            "tools/list",
            size,
            &format!("{} characters", replies[0].lines().nth(1).unwrap().chars().count()),
        );

        workspace.warm_up();
        let (mut client, mut table) = (sandbox.connect_mcp(), Table::default());
        for round in 0..ROUNDS {
            call_each_tool(&workspace, &mut client, &mut table, round);
        }
        for tool in client.list_tools() {
            let name = tool["name"].as_str().unwrap().trim_start_matches("pathrule_");
            assert!(table.0.iter().any(|(row_name, _)| row_name == name), "{name} is not timed");
        }
        table.print_report("", size);
    }
}

fn call_each_tool(workspace: &GeneratedWorkspace, client: &mut Client, table: &mut Table, round: usize) {
    let mut time_tool_call = |tool: &str, arguments: Value| {
        let baseline = timer::time_cat(&workspace.sandbox, arguments.to_string().as_bytes());
        let start_time = Instant::now();
        let result = client.call_expecting_success(tool, arguments);
        table.get_row(tool).add_pair(start_time.elapsed(), baseline);
        result
    };
    // The last directories have the fewest descendants, at every workspace size.
    let directory = workspace.directories.iter().rev().nth(round % 10).unwrap();
    let query = &workspace.items[round].title;
    let content = workspace.vocabulary.generate_text(&mut fastrand::Rng::with_seed(round as u64), 1500);
    time_tool_call("get_context", json!({ "node_path": format!("{directory}/main.ts"), "user_intent": query }));
    time_tool_call("get_tree", json!({}));
    time_tool_call("get_node", json!({ "node_id": directory }));
    time_tool_call("list_memories", json!({ "node_id": directory }));
    time_tool_call("search", json!({ "query": query }));
    time_tool_call("goto", json!({ "target": directory }));
    time_tool_call("ping", json!({}));
    let existing_item = &workspace.items[workspace.items.len() - 1 - round];
    time_tool_call(
        &format!("read_{}", existing_item.kind),
        json!({ format!("{}_id", existing_item.kind): existing_item.id }),
    );
    time_tool_call("log_activity", json!({ "task_summary": query }));
    for (kind, title) in [("memory", "title"), ("rule", "name"), ("skill", "name")] {
        let key = format!("{kind}_id");
        let id = time_tool_call(
            &format!("write_{kind}"),
            json!({ "node_path": directory, title: format!("{kind} {query}"), "content": content }),
        )["id"]
            .take();
        time_tool_call(&format!("read_{kind}"), json!({ &key: id }));
        time_tool_call("verify", json!({ "id": id }));
        time_tool_call(
            &format!("update_{kind}"),
            json!({ &key: id, "content_edit": { "op": "append", "text": "More." } }),
        );
        time_tool_call(&format!("delete_{kind}"), json!({ &key: id }));
    }
}

/// The commands whose latency is independent of the workspace size, or that another suite measures.
const NOT_TIMED: &[&str] = &[
    "completions",
    "daemon",
    "export",
    "help",
    "link",
    "login",
    "logout",
    "mcp",
    "model",
    "proxy",
    "publish",
    "serve",
    "ui",
];

/// Measures every command with and without a supervisor, at each of the workspace `sizes`.
pub fn measure_commands(sizes: &[usize]) {
    for &size in sizes {
        let workspace = generate_workspace(size, 7);
        for (has_supervisor, suffix) in [(false, ", no supervisor"), (true, "")] {
            if has_supervisor {
                workspace.warm_up();
            }
            let mut table = Table::default();
            let format_id = |round| format!("new-{has_supervisor}-{round}");
            for round in 0..ROUNDS / 2 {
                run_item_commands(&workspace, &mut table, &format_id(round));
            }
            let rounds = (30_000 / size).clamp(1, ROUNDS / 4);
            for round in 0..rounds {
                run_workspace_commands(&workspace, &mut table, &format_id(round));
                // `doctor` runs the hooks, which start a supervisor.
                if !has_supervisor {
                    workspace.sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
                }
            }
            if has_supervisor {
                report_untimed(&workspace, &table, size);
            }
            table.print_report(suffix, size);
        }
    }
}

fn report_untimed(workspace: &GeneratedWorkspace, table: &Table, size: usize) {
    let help = workspace.sandbox.run_pathrule(&["--help"]).stdout;
    let command_lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let is_timed = |name: &str| table.0.iter().any(|(row, _)| row.split(' ').next() == Some(name));
    for name in command_lines.map_while(|line| line.split_whitespace().next()) {
        if !is_timed(name) && !NOT_TIMED.contains(&name) {
            report_figure(name, size, "not timed");
        }
    }
}

/// Times `pathrule ARGS`, in a row named after the subcommand and its long options.
fn time_command(workspace: &GeneratedWorkspace, table: &mut Table, args: &[&str], stdin: &str) {
    let name = Vec::from_iter(args[..1].iter().chain(args.iter().filter(|arg| arg.starts_with("--"))).copied());
    let sandbox = &workspace.sandbox;
    let stdout = table.get_row(&name.join(" ")).time_against_cat(
        sandbox,
        sandbox.create_command(PATHRULE_EXECUTABLE).args(args),
        stdin.as_bytes(),
    );
    assert!(!stdout.is_empty(), "{args:?} failed");
}

fn run_item_commands(workspace: &GeneratedWorkspace, table: &mut Table, id: &str) {
    let text = workspace.vocabulary.generate_text(&mut fastrand::Rng::with_seed(8), 1500);
    for args in [
        &["add", "memory", "--title", id, "--path", &workspace.directories[0]][..],
        &["show", id],
        &["edit", id, "--append", "More."],
        &["history", id],
        &["revert", id],
        &["rm", id],
        &["restore", id],
        &["review", "--keep-all"],
        &["log"],
    ] {
        time_command(workspace, table, args, &text);
    }
}

/// Times the commands that need every item. Without a supervisor, each of them loads the workspace first.
fn run_workspace_commands(workspace: &GeneratedWorkspace, table: &mut Table, id: &str) {
    let query = &workspace.items[0].title;
    let file = format!("{}/main.ts", workspace.directories[workspace.directories.len() - 1]);
    let (rule_file, database_file) = create_import_sources(workspace, id);
    for args in [
        &["context", "--path", &file][..],
        &["context", query],
        &["why", "--path", &file],
        &["search", query],
        &["tree"],
        &["list"],
        &["review"],
        &["review", "--confirm", id],
        &["stats"],
        &["check"],
        &["adopt", &rule_file, "--yes"],
        &["import", &database_file],
        &["init"],
        &["install-hooks", "--client", "claude"],
        &["doctor"],
        &["uninstall-hooks"],
    ] {
        time_command(workspace, table, args, "");
    }
}

/// Creates an external rule file and an upstream database with one item each, and returns their paths.
fn create_import_sources(workspace: &GeneratedWorkspace, id: &str) -> (String, String) {
    let (rule_file, database_file) = (format!("{id}/AGENTS.md"), format!("{id}/pathrule.db"));
    workspace.sandbox.write_file(&rule_file, format!("# Rule {id}\nKeep {id} small.\n"));
    let schema = format!(
        "CREATE TABLE workspaces AS SELECT 'w' id, '/' local_root_path;
         CREATE TABLE memories AS SELECT 'm' id, 'w' workspace_id, '' node_id, 'Old {id}' title, '{id}' content, 'active' status;
         CREATE TABLE nodes (id, relative_path);
         CREATE TABLE rules (id, workspace_id, name, content, scope_type, priority, status);
         CREATE TABLE skills (id, workspace_id, name, description, content, status);
         CREATE TABLE node_rules (node_id, rule_id);
         CREATE TABLE node_skills (node_id, skill_id, is_active);"
    );
    rusqlite::Connection::open(workspace.sandbox.get_path(&database_file)).unwrap().execute_batch(&schema).unwrap();
    (rule_file, database_file)
}
