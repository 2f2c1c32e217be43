//! Several server replicas that share one database.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use super::load_balancer::LoadBalancer;
use super::server::*;
use super::{add_team_memory, get_delivered_context, wait_until};
use crate::sandbox::Sandbox;

#[test]
fn write_to_one_replica_is_delivered_through_another_within_two_seconds() {
    let team = Team::start();
    let second = team.database.start_server(&[]);
    let reader =
        UserSession { url: second.url.clone(), ..team.owner.add_member("docs", "reader", "viewer") }.create_checkout();
    let writer = team.owner.create_checkout();
    let mut delays: Vec<_> = (0..5)
        .map(|round| {
            let text = format!("Round {round}.");
            add_team_memory(&writer, &text, &text).assert_success();
            wait_until("the item is delivered", || get_delivered_context(&reader).contains(&text))
        })
        .collect();
    delays.sort();
    // Uses the median, because concurrent tests can delay a single round.
    assert!(delays[2] < Duration::from_secs(2), "{delays:?}");
}

/// Returns the text of each item in the replica of `checkout`, keyed by item id.
fn read_replica_items(checkout: &Sandbox) -> BTreeMap<String, String> {
    let items = checkout.run_json(&["list"])["items"].take();
    let read_text =
        |item: &serde_json::Value| std::fs::read_to_string(item["file"].as_str().unwrap()).unwrap_or_default();
    items.as_array().unwrap().iter().map(|item| (item["id"].as_str().unwrap().into(), read_text(item))).collect()
}

#[test]
fn killing_a_replica_loses_no_acknowledged_write() {
    const WRITER_COUNT: usize = 6;
    const WRITES_PER_WRITER: usize = 20;
    let (database, load_balancer) = (TeamDatabase::new(get_postgres_url()), LoadBalancer::start());
    let [killed_server, surviving_server] =
        [(); 2].map(|()| database.start_server(&["--public-url", &load_balancer.url]));
    load_balancer.set_backends(&[&killed_server.address, &surviving_server.address]);
    let owner = killed_server.create_first_owner();
    let token = owner.create_token("bot", &["docs"], ALL_SCOPES);
    let checkouts = [(); 3].map(|()| owner.create_checkout());
    token.call_expecting_success("write_memory", json!({ "node_path": "/", "title": "Shared", "content": "Lines:" }));

    let (acknowledged, addresses) =
        (Mutex::new(Vec::new()), [killed_server.address.clone(), surviving_server.address.clone()]);
    let failover_count = std::thread::scope(|scope| {
        let run_writer = |writer: usize| {
            let mut address_index = writer % 2;
            for write_index in 0..WRITES_PER_WRITER {
                let marker = format!("<{writer}-{write_index}>");
                let (tool, arguments) = match write_index % 2 {
                    0 => (
                        "write_memory",
                        json!({ "node_path": "/", "title": "Own", "content": marker, "allow_duplicate": true }),
                    ),
                    _ => (
                        "update_memory",
                        json!({ "memory_id": "team:shared", "content_edit": { "op": "append", "text": marker } }),
                    ),
                };
                let token = Token { url: format!("http://{}", addresses[address_index]), ..token.clone() };
                match try_send_request(token.build_tool_request(&HTTP_CLIENT, tool, arguments)) {
                    Ok(response) if response.parse_tool_result()["ok"] == true => {
                        acknowledged.lock().unwrap().push(marker)
                    }
                    Ok(response) => panic!("{response:#?}"),
                    Err(_) => address_index = 1,
                }
            }
            address_index != writer % 2
        };
        let writers: Vec<_> = (0..WRITER_COUNT).map(|writer| scope.spawn(move || run_writer(writer))).collect();
        while acknowledged.lock().unwrap().len() < WRITER_COUNT * WRITES_PER_WRITER / 5
            && !writers.iter().all(|writer| writer.is_finished())
        {
            std::thread::yield_now();
        }
        drop(killed_server);
        writers.into_iter().map(|writer| writer.join().unwrap()).filter(|has_failed_over| *has_failed_over).count()
    });
    assert!(failover_count > 0);

    let direct_token = Token { url: format!("http://{}", surviving_server.address), ..token };
    let files = direct_token.send_sync_call("docs", json!({ "pull": { "cursor": null, "wait": false } })).parse_json()
        ["files"]
        .take();
    let to_string = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let stored: BTreeMap<_, _> =
        files.as_array().unwrap().iter().map(|file| (to_string(&file["id"]), to_string(&file["text"]))).collect();
    let all_text: String = stored.values().map(String::as_str).collect();
    for marker in acknowledged.into_inner().unwrap() {
        assert_eq!(all_text.matches(&marker).count(), 1, "{marker}");
    }
    for checkout in &checkouts {
        wait_until("the replica equals the server", || read_replica_items(checkout) == stored);
    }
}
