//! Times the real binaries against `cat`, interleaved in one run.
//!
//! `cargo bench --bench ratios -- [SUITE]... [ITEMS]...` runs the named suites at the given workspace sizes.

#[path = "../../tests/it/mcp/client.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod client;
#[path = "../../tests/it/team/load_balancer.rs"]
mod load_balancer;
#[path = "../../tests/it/sandbox.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod sandbox;
#[path = "../../tests/it/team/server.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod server;
#[path = "../../tests/it/ui.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod ui;

mod clients;
mod external_rules;
mod generate;
mod hooks;
mod mcp;
mod model;
mod pages;
mod policy;
mod proxy;
mod team;
mod timer;
mod turn_end;

/// The largest workspace size. It is 200 below the item limit, because some suites add items.
const MAX_SIZE: usize = pathrule_shared::limits::MAX_WORKSPACE_ITEMS - 200;
const DEFAULT_SIZES: &[usize] = &[100, 10_000, MAX_SIZE];

/// A suite's command-line name, and its function, which receives the workspace sizes to measure.
type Suite = (&'static str, fn(&[usize]));

const SUITES: &[Suite] = &[
    ("hooks", hooks::measure_warm_hooks),
    ("guard", policy::measure_tool_calls),
    ("turn", turn_end::measure_turn_end),
    ("check", policy::measure_check_command),
    ("cold", hooks::measure_cold_hooks),
    ("crowd", hooks::measure_concurrent_hooks),
    ("model", model::measure_model_hooks),
    ("clients", clients::measure_client_hooks),
    ("tools", mcp::measure_tools),
    ("commands", mcp::measure_commands),
    ("existing", external_rules::measure_external_rules),
    ("pages", pages::measure_console),
    ("proxy", proxy::measure_round_trips),
    ("team", team::measure_remote_tools),
    ("sync", team::measure_sync),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let sizes: Vec<usize> = args.iter().filter_map(|arg| Some(MAX_SIZE.min(arg.parse().ok()?))).collect();
    let names: Vec<&str> = args.iter().filter(|arg| arg.parse::<usize>().is_err()).map(String::as_str).collect();
    if let Some(unknown) = names.iter().find(|name| SUITES.iter().all(|(known, _)| known != *name)) {
        let known: Vec<_> = SUITES.iter().map(|(name, _)| *name).collect();
        return eprintln!("unknown suite `{unknown}`; expected one of: {}", known.join(", "));
    }
    for (name, run_suite) in SUITES.iter().filter(|(name, _)| names.is_empty() || names.contains(name)) {
        timer::print_heading(name);
        run_suite(if sizes.is_empty() { DEFAULT_SIZES } else { &sizes });
    }
}
