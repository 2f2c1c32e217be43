//! The team server under 200 concurrent clients, and the cost of syncing a linked checkout. Running under
//! `.ci/with-postgres` adds PostgreSQL.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::generate::{GeneratedWorkspace, generate_workspace};
use crate::hooks;
use crate::load_balancer::LoadBalancer;
use crate::sandbox::Sandbox;
use crate::server::{
    ALL_SCOPES, HTTP_CLIENT, RUNTIME, Team, TeamDatabase, Token, create_http_client, get_postgres_url, send_request,
};
use crate::timer::{Samples, report_figure, time_action};

const CLIENT_COUNT: usize = 200;
/// The number of measured intervals for each tool. The tools alternate, so that they run under the same machine load.
const INTERVAL_COUNT: usize = 3;
const INTERVAL_DURATION: Duration = Duration::from_millis(700);
const DISTINCT_CALL_COUNT: usize = 2000;
const ROUNDS: usize = 40;

/// Converts the published items to team items, which is much faster than writing each one.
const CONVERT_TO_TEAM_ITEMS_SQL: &str = "
    UPDATE items SET layer = 'team', id = 'team:' || id;
    INSERT INTO revisions (workspace_id, number, at, item_id, kind, title, action, status, text_after)
    SELECT workspace_id, number, 0, id, kind, id, 'create', 'settled', text FROM items";

fn list_databases() -> Vec<(&'static str, Option<String>)> {
    let mut databases = vec![("SQLite", None)];
    match get_postgres_url() {
        Some(url) => databases.push(("PostgreSQL", Some(url))),
        None => println!("  PostgreSQL is skipped: run this under .ci/with-postgres"),
    }
    databases
}

/// Starts a server on `postgres_url`, or on SQLite, and publishes the items of `workspace` to it. Returns the server, a
/// token with every scope, and the duration of `pathrule publish`.
pub fn start_published_server(workspace: &GeneratedWorkspace, postgres_url: Option<String>) -> (Team, Token, Duration) {
    let team = Team::start_with_database(TeamDatabase::new(postgres_url), &[]);
    let token = team.owner.create_token("bench", &["docs"], ALL_SCOPES);
    token.log_in(&workspace.sandbox);
    let duration = time_action(|| workspace.sandbox.run_pathrule(&["publish", "--workspace", "docs"]).assert_success());
    (team, token, duration)
}

fn format_millis(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

/// Measures publishing and the remote MCP tools on each database, at each of the workspace `sizes`.
pub fn measure_remote_tools(sizes: &[usize]) {
    let databases = list_databases();
    for &size in sizes {
        let workspace = generate_workspace(size, 9);
        for (database_name, url) in &databases {
            let (team, token, publish_duration) = start_published_server(&workspace, url.clone());
            report_figure(&format!("{database_name}: publish"), size, &format_millis(publish_duration));
            measure_concurrent_calls(&workspace, &token, database_name);
            measure_sequential_calls(&workspace, &token, database_name);
            report_figure(
                &format!("{database_name}: a request of 1 GB is refused in"),
                size,
                &format_millis(time_oversized_request(&team)),
            );
        }
    }
}

fn build_context_arguments(workspace: &GeneratedWorkspace, rng: &mut Rng) -> Value {
    json!({ "node_path": workspace.choose_file(rng), "user_intent": rng.choice(&workspace.items).unwrap().title })
}

fn measure_concurrent_calls(workspace: &GeneratedWorkspace, token: &Token, database_name: &str) {
    let (rng, size) = (&mut Rng::with_seed(10), workspace.items.len());
    let arguments = Vec::from_iter((0..DISTINCT_CALL_COUNT).map(|_| build_context_arguments(workspace, rng)));
    let context = token.call_expecting_success("get_context", arguments[0].clone());
    assert_ne!(context["rules"], json!([]));
    let clients = Vec::from_iter((0..CLIENT_COUNT).map(|_| create_http_client()));
    let mut loads = [("ping", vec![json!({})]), ("get_context", arguments)].map(|(tool, arguments)| ToolLoad {
        tool,
        arguments: arguments.into(),
        latencies: Vec::new(),
        elapsed: Duration::ZERO,
    });
    for interval in 0..=INTERVAL_COUNT {
        for load in &mut loads {
            load.run_interval(token, &clients);
            // The first interval opens the connections, so it is discarded.
            if interval == 0 {
                (load.latencies, load.elapsed) = Default::default();
            }
        }
    }
    let ping_rate = loads[0].get_calls_per_second();
    for mut load in loads {
        load.latencies.sort_unstable();
        let (p99, rate_ratio) =
            (format_millis(load.latencies[load.latencies.len() * 99 / 100]), load.get_calls_per_second() / ping_rate);
        let mut figure = format!("{:.0} calls/s, p99 {p99}", load.get_calls_per_second());
        if load.tool != "ping" {
            figure +=
                &format!(", {rate_ratio:.2} of ping (target 0.5{})", if rate_ratio < 0.5 { ", missed" } else { "" });
        }
        report_figure(&format!("{database_name}: {}, {CLIENT_COUNT} clients", load.tool), size, &figure);
    }
}

/// The load test of one tool.
struct ToolLoad {
    tool: &'static str,
    arguments: Arc<[Value]>,
    latencies: Vec<Duration>,
    elapsed: Duration,
}

impl ToolLoad {
    /// Runs one interval, in which each of `clients` sends its next call as soon as it receives a response.
    fn run_interval(&mut self, token: &Token, clients: &[reqwest::Client]) {
        let start_time = Instant::now();
        let callers = clients.iter().cloned().map(|client| {
            let (token, tool, arguments) = (token.clone(), self.tool, self.arguments.clone());
            RUNTIME.spawn(async move {
                let mut latencies = Vec::new();
                while start_time.elapsed() < INTERVAL_DURATION {
                    let request =
                        token.build_tool_request(&client, tool, fastrand::choice(&*arguments).unwrap().clone());
                    let send_time = Instant::now();
                    let body = request.send().await.unwrap().bytes().await.unwrap();
                    latencies.push(send_time.elapsed());
                    assert!(body.windows(11).take(200).any(|part| part == br#"\"ok\":true"#), "{body:?}");
                }
                latencies
            })
        });
        // Collecting spawns every task before the first one is awaited.
        for caller in Vec::from_iter(callers) {
            self.latencies.extend(RUNTIME.block_on(caller).unwrap());
        }
        self.elapsed += start_time.elapsed();
    }

    fn get_calls_per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }
}

/// Measures sequential calls of each tool. The baseline is a `ping` call.
fn measure_sequential_calls(workspace: &GeneratedWorkspace, token: &Token, database_name: &str) {
    let rng = &mut Rng::with_seed(11);
    for tool in ["get_context", "search", "get_tree", "read_memory", "write_memory", "log_activity"] {
        let mut samples = Samples::default();
        for round in 0..ROUNDS {
            let (item, text) = (&workspace.items[round], workspace.vocabulary.generate_text(rng, 1500));
            let arguments = match tool {
                "get_context" => build_context_arguments(workspace, rng),
                "write_memory" => json!({ "node_path": "/new", "title": item.title, "content": text }),
                _ => json!({ "query": item.title, "memory_id": item.id, "task_summary": item.title }),
            };
            let [subject, baseline] = [(tool, arguments), ("ping", json!({}))].map(|(tool, arguments)| {
                let start_time = Instant::now();
                let response = send_request(token.build_tool_request(&HTTP_CLIENT, tool, arguments));
                let duration = start_time.elapsed();
                assert_eq!(response.parse_tool_result()["ok"], true, "{response:?}");
                duration
            });
            samples.add_pair(subject, baseline);
        }
        samples.print_report(&format!("{database_name}: {tool}, against ping"), workspace.items.len(), None);
    }
}

/// Times the rejection of a request that declares a 1 GB body.
fn time_oversized_request(team: &Team) -> Duration {
    let (mut stream, mut status) = (TcpStream::connect(&team.server.address).unwrap(), [0; 12]);
    let duration = time_action(|| {
        stream.write_all(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000\r\n\r\n").unwrap();
        stream.read_exact(&mut status).unwrap();
    });
    assert_eq!(&status, b"HTTP/1.1 413");
    duration
}

/// Measures sync at 200 items and at each larger value of `sizes`. Writes go to one server replica, and the checkout
/// pulls from another.
pub fn measure_sync(sizes: &[usize]) {
    let databases = list_databases();
    for size in [200].into_iter().chain(sizes.iter().copied().filter(|&size| size > 200)) {
        let mut workspace = generate_workspace(size, 12);
        for (database_name, url) in &databases {
            let report_row =
                |name: &str, figure: &str| report_figure(&format!("{database_name}: {name}"), size, figure);
            let (Team { server, database, .. }, token, _) = start_published_server(&workspace, url.clone());
            drop(server);
            database.execute_sql(CONVERT_TO_TEAM_ITEMS_SQL);
            let (load_balancer, write_server, pull_server) =
                (LoadBalancer::start(), database.start_server(&[]), database.start_server(&[]));
            load_balancer.set_backends(&[&pull_server.address]);
            let writer = Token { url: write_server.url.clone(), ..token.clone() };

            let repository = std::mem::replace(&mut workspace.sandbox, Sandbox::new());
            let checkout = &workspace.sandbox;
            Token { url: load_balancer.url.clone(), ..token }.log_in(checkout);
            let link_duration = time_action(|| assert_eq!(checkout.run_json(&["link", "docs"])["items"], size));
            report_row(
                "first sync",
                &format!("{}, {} bytes", format_millis(link_duration), load_balancer.take_traffic().len()),
            );
            workspace.warm_up();

            let mut changes = Vec::from_iter((0..9).map(|round| {
                load_balancer.take_traffic();
                (time_write_delivery(&writer, checkout, round), load_balancer.take_traffic().len())
            }));
            changes.sort();
            let ((median, bytes), (maximum, _)) = (changes[changes.len() / 2], changes[changes.len() - 1]);
            let figure =
                format!("{}, at most {} (target 2 s), {bytes} bytes", format_millis(median), format_millis(maximum));
            report_row("one write, to a teammate's hook", &figure);

            let rng = &mut Rng::with_seed(13);
            let read_samples = hooks::measure_hook(
                &workspace,
                rng,
                hooks::WARM_ROUNDS / 2,
                "pre-tool-use",
                hooks::build_read_fields,
                drop,
            );
            read_samples.print_report(&format!("{database_name}: tool hook, on team items"), size, Some(1.5));
            report_row("supervisor memory", &hooks::format_supervisor_memory(checkout));
            let count_exported_files = || checkout.run_json(&["export"])["files"].as_array().unwrap().len();
            report_row("export", &format_millis(time_action(|| assert!(count_exported_files() >= size))));
            workspace.sandbox = repository;
        }
    }
}

/// Returns the time from sending a write until a hook in `checkout` delivers it.
fn time_write_delivery(writer: &Token, checkout: &Sandbox, round: usize) -> Duration {
    let (directory, title) = (format!("new-{round}"), format!("Change {round}"));
    time_action(|| {
        // Without high priority, the many rules at the root would exhaust the reply's budget.
        writer.call_expecting_success(
            "write_rule",
            json!({ "node_path": directory, "name": title, "priority": "high", "content": "One line." }),
        );
        let start_time = Instant::now();
        while !checkout
            .create_agent("reader")
            .send_read_call(&format!("{directory}/a.ts"))
            .get_context()
            .contains(&title)
        {
            assert!(start_time.elapsed() < Duration::from_secs(30), "`{title}` was not delivered within 30 s");
            std::thread::sleep(Duration::from_millis(5));
        }
    })
}
