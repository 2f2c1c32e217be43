//! Access control of `pathrule ui`, and the CLI queries that the VS Code extension uses. The browser tests in
//! `tests/console` and `tests/vscode` cover the rest.

use crate::sandbox::Sandbox;
use crate::ui::ConsoleProcess;

const FORM_CONTENT_TYPE: &str = "content-type: application/x-www-form-urlencoded";

#[test]
fn sign_in_link_is_single_use() {
    let sandbox = Sandbox::new();
    let mut ui = ConsoleProcess::start_in_sandbox(&sandbox);
    assert_eq!(ui.get_page("/").status, 401);
    assert_eq!(ui.get_page("/?token=wrong").status, 401);

    ui.sign_in();
    let page = ui.get_page("/");
    assert!(page.body.contains("This workspace is empty"), "{}", page.body);
    assert!(page.get_header("content-security-policy").starts_with("default-src 'none'"));

    ui.cookie.clear();
    assert_eq!(ui.get_page(&ui.sign_in_link.clone()).status, 401);
}

#[test]
fn requests_with_another_host_or_origin_are_rejected() {
    let sandbox = Sandbox::new();
    let mut ui = ConsoleProcess::start_in_sandbox(&sandbox);
    ui.sign_in();
    assert_eq!(ui.send_request("GET /", &["host: console.example"], "").status, 403);
    // A forwarded port differs from the bound port.
    assert_eq!(ui.send_request("GET /", &["host: localhost:9000"], "").status, 200);

    for (origin, status) in
        [("https://site.example", 403), ("http://localhost:3000", 403), ("http://localhost:9000", 303)]
    {
        let headers = ["host: localhost:9000", FORM_CONTENT_TYPE, &format!("origin: {origin}")];
        assert_eq!(
            ui.send_request("POST /edit", &headers, "kind=memory&title=Note&body=Text").status,
            status,
            "{origin}"
        );
        assert_eq!(sandbox.get_path(".pathrule/memories/note.md").exists(), status == 303, "{origin}");
    }
}

#[test]
fn item_deleted_during_an_edit_does_not_default_to_the_repository_layer() {
    let sandbox = Sandbox::new();
    let mut ui = ConsoleProcess::start_in_sandbox(&sandbox);
    ui.sign_in();
    for id in ["personal:gone", "team:gone"] {
        for (fields, expected_markup) in
            [("title=Note", r#""personal" selected"#), ("text=Note", r#""layer" value="personal""#)]
        {
            let page = ui
                .send_request(
                    "POST /edit",
                    &["host: 127.0.0.1", FORM_CONTENT_TYPE],
                    &format!("id={id}&kind=memory&{fields}"),
                )
                .body;
            assert!(page.contains("deleted while you were editing") && page.contains(expected_markup), "{page}");
        }
    }
}

#[test]
fn port_in_use_is_named_in_the_error() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let output = Sandbox::new().run_pathrule(&["ui", "--no-open", "--port", &port]);
    assert_eq!(output.status, Some(1));
    assert!(output.stderr.contains(&format!("cannot listen on port {port}")), "{}", output.stderr);
}

#[test]
fn list_with_a_path_returns_matching_items_and_marks_stale_ones() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("web", "path: /web\nsources: web/gone.ts", "Text");
    sandbox.write_rule("styles", "path: /web\nglobs: '*.css'", "Text");
    sandbox.write_rule("all", "title: All", "Text");
    let listing = sandbox.run_json(&["list", "--path", "web/app.ts"]);
    let items = listing["items"].as_array().unwrap().iter();
    let items: Vec<_> = items.map(|item| (item["id"].as_str().unwrap(), item["stale"] == true)).collect();
    assert_eq!(items, [("web", true), ("all", false)]);
}

#[test]
fn check_with_a_path_reports_only_files_under_it() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("no-todo", "path: /web/src\nforbid_text: TODO", "Text");
    for file in ["web/src/a.ts", "web/src/b.ts", "api/c.ts"] {
        sandbox.write_file(file, "TODO\n");
    }
    let find_violating_files = |path| {
        let audit = sandbox.run_pathrule(&["check", "--json", path]).parse_json();
        Vec::from_iter(audit["findings"].as_array().unwrap().iter().map(|finding| finding["file"].clone()))
    };
    assert_eq!(find_violating_files("web/src/b.ts"), ["web/src/b.ts"]);
    assert_eq!(find_violating_files("web"), ["web/src/a.ts", "web/src/b.ts"]);
    assert!(find_violating_files("api").is_empty());
    assert!(sandbox.run_pathrule(&["check", "wbe"]).stderr.contains("cannot check wbe: no such file or directory"));
}
