//! Eight agents and a user change one large checkout at once, in a seeded order.

use std::collections::BTreeSet;
use std::sync::RwLock;
use std::thread;

use fastrand::Rng;
use serde_json::json;

use super::{Checkout, VIOLATION, list_locations};

const FILE_COUNT: usize = 30_000;
const AGENT_COUNT: usize = 8;
const TURN_COUNT: usize = 5;

#[test]
fn each_violation_reaches_its_author_and_no_other_agent_is_blamed() {
    let checkout = Checkout::new(FILE_COUNT);
    // Each agent violates a rule of its own, since a response names at most five findings per rule.
    for agent in 0..AGENT_COUNT {
        checkout.write_rule(&format!("agent-{agent}"), &format!("path: /web\nforbid_text: planted_by_{agent}"), "");
    }
    checkout.commit_all();
    checkout.run_git_line("checkout -q -b other");
    for index in 0..50 {
        checkout.write_file(&format!("web/branch/{index}.ts"), VIOLATION);
    }
    checkout.write_file("gen/a.ts", "from the other branch\n");
    checkout.commit_all();

    // The user edits only while no call runs. During a call, no check could tell the user's write from the call's.
    let calls = RwLock::new(());
    thread::scope(|scope| {
        let (checkout, calls) = (&checkout, &calls);
        let agents =
            Vec::from_iter((0..AGENT_COUNT).map(|agent| scope.spawn(move || run_agent(checkout, calls, agent))));
        for round in 0.. {
            if agents.iter().all(|agent| agent.is_finished()) {
                break;
            }
            checkout.run_git_line(if round % 2 == 0 { "checkout -q main" } else { "checkout -q other" });
            let _exclusive = calls.write().unwrap();
            checkout.write_file(&format!("web/user/{round}.ts"), VIOLATION);
        }
    });
}

fn run_agent(checkout: &Checkout, calls: &RwLock<()>, agent: usize) {
    let mut random = Rng::with_seed(agent as u64);
    let session = &format!("agent-{agent}");
    for turn in 0..TURN_COUNT {
        let mut planted = BTreeSet::new();
        for step in 0..4 {
            let _shared = calls.read().unwrap();
            let index = (agent * TURN_COUNT + turn) * 4 + step;
            let path = format!("web/filler/{}/{index}.ts", index / 100);
            let plant_violation = || {
                checkout.append_text(&path, &format!("planted_by_{agent}\n"));
                planted.insert(format!("{path}:2"));
            };
            match random.u8(0..5) {
                0 => checkout.run_script(session, "python3 codemod.py", plant_violation),
                1 => checkout.run_call(session, "mcp__refactor__apply", json!({ "plan": index }), plant_violation),
                2 => checkout.run_script(session, "npm run lint", || {}),
                3 => checkout.run_script(session, "npm test", || {}),
                _ => checkout.run_write(session, &format!("src/{session}.rs"), &index.to_string()),
            }
        }
        {
            let _shared = calls.read().unwrap();
            checkout.run_script(session, "cargo test", || {});
        }
        let reason = checkout.stop_agent(session);
        let reported = list_locations(&reason);
        assert!(
            planted.iter().all(|location| reported.contains(&location.as_str())),
            "{session}: {planted:?}\n{reason}"
        );
        for line in reason.lines().filter(|line| line.starts_with("- ") && !line.starts_with("- and ")) {
            let is_own = line.contains(&format!("planted_by_{agent}"));
            let is_from_overlapping_call = line.contains("planted_by_") && line.contains("someone else's");
            assert!(is_own || is_from_overlapping_call, "{session} was told: {line}");
        }
    }
}
