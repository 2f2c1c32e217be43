//! Every console page over a persistent connection, as a browser requests it: on a team server, and locally with and
//! without a supervisor.

use std::time::Instant;

use serde_json::{Value, json};

use crate::generate::{GeneratedWorkspace, generate_workspace};
use crate::team;
use crate::timer::{self, Samples};
use crate::ui::ConsoleProcess;

const ROUNDS: usize = 30;
const TARGET_RATIO: f64 = 50.0;
/// The number of entries that fills the first page of each list.
const ENTRY_COUNT: usize = 35;
/// One item in this many has a source file, which the stale page must check.
const SOURCED_ITEM_INTERVAL: usize = 10;
/// The pages that need a checkout or hooks, or that edit an item of which a team server has only a published copy.
const LOCAL_ONLY_PAGES: &[&str] = &["stale item", "stale", "problems", "editor"];

/// Measures every page at each of the workspace `sizes`.
pub fn measure_console(sizes: &[usize]) {
    for &size in sizes {
        // Reserves capacity for the items with sources, which are added later.
        let max_generated_items =
            pathrule_shared::limits::MAX_WORKSPACE_ITEMS / SOURCED_ITEM_INTERVAL * (SOURCED_ITEM_INTERVAL - 1);
        let workspace = generate_workspace(size.min(max_generated_items), 9);
        let sandbox = &workspace.sandbox;
        {
            let (team, token, _) = team::start_published_server(&workspace, None);
            populate_logs(&workspace, |tool, arguments| token.call_expecting_success(tool, arguments));
            let shared_pages = list_pages(&workspace).into_iter().filter(|(name, ..)| !LOCAL_ONLY_PAGES.contains(name));
            let shared_pages = shared_pages.map(|(name, url, expected)| {
                (name, format!("/w/docs{}", url.trim_end_matches('/').replace("/?", "?")), expected)
            });
            let team_pages = [("members", "/w/docs/members".into(), "Invite"), ("tokens", "/tokens".into(), "Revoke")];
            measure_pages(&workspace, ", team server", shared_pages.chain(team_pages).collect(), |url| {
                team.owner.get_page(url).text
            });
        }
        add_stale_and_invalid_items(&workspace);
        workspace.warm_up();
        let mut client = sandbox.connect_mcp();
        populate_logs(&workspace, |tool, arguments| client.call_expecting_success(tool, arguments));
        drop(client);
        for index in 0..ENTRY_COUNT {
            sandbox.create_agent(&index.to_string()).start_session("startup");
        }
        for suffix in ["", ", no supervisor"] {
            let mut ui = ConsoleProcess::start_in_sandbox(sandbox);
            ui.sign_in();
            measure_pages(&workspace, suffix, list_pages(&workspace), |url| ui.get_page(url).body);
            sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
        }
    }
}

fn measure_pages(
    workspace: &GeneratedWorkspace,
    suffix: &str,
    pages: Vec<Page>,
    mut fetch_page: impl FnMut(&str) -> String,
) {
    for (name, url, expected) in pages {
        let mut samples = Samples::default();
        for _ in 0..ROUNDS {
            let baseline = timer::time_cat(&workspace.sandbox, url.as_bytes());
            let start_time = Instant::now();
            let page = fetch_page(&url);
            samples.add_pair(start_time.elapsed(), baseline);
            assert!(page.contains(expected), "{url} lacks {expected}:\n{page}");
        }
        samples.print_report(&format!("{name}{suffix}"), workspace.items.len(), Some(TARGET_RATIO));
    }
}

/// A page's name, its URL, and a substring that proves that the response is neither empty nor an error.
type Page = (&'static str, String, &'static str);

fn list_pages(workspace: &GeneratedWorkspace) -> Vec<Page> {
    let deepest_directory =
        workspace.directories.iter().max_by_key(|directory| directory.matches('/').count()).unwrap();
    let (id, query) = (&workspace.items[0].id, workspace.items[0].title.replace(' ', "+"));
    vec![
        ("map, at the root", "/".into(), "Paths"),
        ("map, at the deepest directory", format!("/?path={deepest_directory}"), "Inherited"),
        ("search", format!("/search?q={query}"), "/item?id="),
        ("try a session's start", "/try".into(), "<pre>"),
        ("try a path", format!("/try?path={deepest_directory}/main.ts"), "/item?id="),
        ("try a prompt", format!("/try?prompt={query}"), "/item?id="),
        ("item", format!("/item?id={id}"), "Applies to"),
        ("stale item", "/item?id=claim-0".into(), "As it is now"),
        ("new item", "/new".into(), "Save"),
        ("editor", format!("/edit?id={id}"), "Save"),
        ("review", "/review".into(), "Older"),
        ("stale", "/stale".into(), "has changed"),
        ("problems", "/problems".into(), "Next"),
        ("activity", "/activity".into(), "Older"),
        ("history", "/history".into(), "Older"),
        ("trash", "/trash".into(), "Older"),
    ]
}

fn add_stale_and_invalid_items(workspace: &GeneratedWorkspace) {
    let sandbox = &workspace.sandbox;
    for (number, directory) in
        workspace.directories.iter().take(workspace.items.len().div_ceil(SOURCED_ITEM_INTERVAL)).enumerate()
    {
        let source = format!("{directory}/main.ts");
        let front_matter = format!("path: /{directory}\nsources: {source}\nbaseline: {source}@0000000000000001");
        sandbox.write_memory(&format!("claim-{number}"), &front_matter, "It starts by calling run.");
    }
    for number in 0..ENTRY_COUNT {
        sandbox.write_rule(&format!("typo-{number}"), "priority: soon", "Text");
    }
}

/// Populates the review queue, the history, the trash and the activity log through `call_tool`.
fn populate_logs(workspace: &GeneratedWorkspace, mut call_tool: impl FnMut(&str, Value) -> Value) {
    let rng = &mut fastrand::Rng::with_seed(10);
    for number in 0..ENTRY_COUNT {
        let (title, content) = (format!("Note {number}"), workspace.vocabulary.generate_text(rng, 1500));
        let written = call_tool("write_memory", json!({ "node_path": "/notes", "title": title, "content": content }));
        call_tool("delete_memory", json!({ "memory_id": written["id"] }));
        call_tool("log_activity", json!({ "task_summary": title }));
    }
}
