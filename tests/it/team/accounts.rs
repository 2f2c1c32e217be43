//! The first owner, invitations, roles, passwords and tokens.

use serde_json::json;

use super::server::*;

fn sign_in(team: &Team, email: &str, password: &str, next: &str) -> HttpResponse {
    send_request(add_form_body(
        HTTP_CLIENT.post(team.get_url("/sign-in")),
        &[("email", email), ("password", password), ("next", next)],
    ))
}

#[test]
fn only_one_setup_link_creates_a_first_owner() {
    let database = TeamDatabase::new(get_postgres_url());
    let (first, second) = (database.start_server(&[]), database.start_server(&[]));
    let build_fields =
        |password| [("name", "A"), ("email", "a@example.com"), ("password", password), ("workspace", "W")];
    let link = first.setup_link.as_ref().unwrap();
    assert!(
        send_request(add_form_body(HTTP_CLIENT.post(link), &build_fields("short")))
            .assert_status(400)
            .text
            .contains("10 to 256 characters")
    );
    first.create_first_owner().get_page("/").assert_status(200);
    for link in [link, second.setup_link.as_ref().unwrap()] {
        send_request(add_form_body(HTTP_CLIENT.post(link), &build_fields(PASSWORD))).assert_status(404);
    }
    assert_eq!(database.start_server(&[]).setup_link, None);
}

#[test]
fn invitation_is_invalid_after_use_withdrawal_or_expiry() {
    let team = Team::start();
    let accept_invitation =
        |link: &str| send_request(add_form_body(HTTP_CLIENT.post(link), &[("name", "New"), ("password", PASSWORD)]));
    let link = team.owner.create_invitation("docs", "once", "viewer");
    send_request(HTTP_CLIENT.get(&link)).assert_status(200);
    UserSession::from_sign_in(&team.server.url, &accept_invitation(&link)).get_page("/w/docs").assert_status(200);
    accept_invitation(&link).assert_status(404);

    let link = team.owner.create_invitation("docs", "withdrawn", "viewer");
    let id = team.owner.get_page("/w/docs/members").find_value_after("withdrawn@example.com");
    team.owner.post_form("/w/docs/invitations/withdraw", &[("id", &id)]).assert_status(303);
    accept_invitation(&link).assert_status(404);

    let link = team.owner.create_invitation("docs", "late", "viewer");
    team.database.execute_sql("UPDATE invitations SET expires_at = 1");
    accept_invitation(&link).assert_status(404);
}

#[test]
fn invitation_cannot_take_over_an_account_or_outlive_its_senders_membership() {
    let team = Team::start();
    let second = team.owner.add_member("docs", "second", "owner");
    second.post_form("/", &[("name", "Side")]).assert_status(303);
    let link = second.create_invitation("side", "owner", "viewer");
    send_request(add_form_body(HTTP_CLIENT.post(&link), &[("name", "X"), ("password", "a password of my choice")]))
        .assert_status(401);
    let invited_user = UserSession::from_sign_in(
        &team.server.url,
        &send_request(add_form_body(HTTP_CLIENT.post(&link), &[("password", PASSWORD)])),
    );
    invited_user.get_page("/w/side").assert_status(200);

    let pending_invitation = second.create_invitation("docs", "spare", "owner");
    team.owner.set_role("second", None).assert_status(303);
    send_request(HTTP_CLIENT.get(pending_invitation)).assert_status(404);
}

#[test]
fn workspace_url_with_trailing_slash_redirects() {
    let team = Team::start();
    assert_eq!(team.owner.get_page("/w/docs/?path=/web").get_header("location"), "/w/docs?path=/web");
    team.owner.get_page("//other.example/").assert_status(404);
}

#[test]
fn last_owner_cannot_be_removed_or_demoted() {
    let team = Team::start();
    for role in [None, Some("editor")] {
        assert!(team.owner.set_role("owner", role).assert_status(400).text.contains("needs an owner"));
    }
    team.owner.add_member("docs", "next", "owner");
    team.owner.set_role("owner", Some("viewer")).assert_status(303);
    team.owner.post_form("/w/docs/invitations", &[("email", "x@example.com"), ("role", "owner")]).assert_status(403);
}

#[test]
fn token_permissions_follow_the_users_role_and_membership() {
    let team = Team::start();
    let member = team.owner.add_member("docs", "member", "editor");
    let token = member.create_token("ci", &["docs"], ALL_SCOPES);
    let write_memory =
        |title: &str| token.call_tool("write_memory", json!({ "node_path": "/", "title": title, "content": "x" }));
    assert_eq!(write_memory("One")["ok"], true);
    team.owner.set_role("member", Some("viewer"));
    assert_eq!(write_memory("Two")["error"]["code"], "permission_denied");
    team.owner.set_role("member", None);
    team.owner.add_member("docs", "member", "editor");
    assert_eq!(write_memory("Three")["error"]["code"], "not_found");

    let id = member.get_page("/tokens").find_value_after("<td>ci");
    team.owner.post_form("/tokens/revoke", &[("id", &id)]);
    token.send_sync_call("", json!("identify")).assert_status(200);
    member.post_form("/tokens/revoke", &[("id", &id)]);
    token.send_sync_call("", json!("identify")).assert_status(401);
}

#[test]
fn sign_in_is_rate_limited_and_redirects_only_to_the_same_origin() {
    let team = Team::start();
    for (next, expected_location) in
        [("/tokens", "/tokens"), ("//other.example", "/"), ("/\\other.example", "/"), ("/\t/x", "/")]
    {
        assert_eq!(sign_in(&team, " Owner@Example.com ", PASSWORD, next).get_header("location"), expected_location);
    }
    let statuses: Vec<_> = (0..11).map(|_| sign_in(&team, "owner@example.com", "a wrong guess", "").status).collect();
    assert_eq!(statuses, [[401; 10].as_slice(), &[429]].concat());
    sign_in(&team, "owner@example.com", PASSWORD, "").assert_status(429);
    team.database.execute_sql("UPDATE attempts SET expires_at = 1");
    sign_in(&team, "owner@example.com", PASSWORD, "").assert_status(303);
}

#[test]
fn password_change_and_sign_out_invalidate_sessions() {
    let team = Team::start();
    let args = ["serve", "--database", &team.database.url, "--listen", &team.server.address];
    let reset = team.database.sandbox.run_json(&[&args[..], &["--reset-password", "owner@example.com"]].concat());
    let (token, invitation) =
        (team.owner.create_token("ci", &["docs"], ALL_SCOPES), team.owner.create_invitation("docs", "guest", "owner"));
    let response = send_request(add_form_body(
        HTTP_CLIENT.post(reset["link"].as_str().unwrap()),
        &[("password", "the second password")],
    ));
    let second = UserSession::from_sign_in(&team.server.url, &response);
    team.owner.get_page("/").assert_status(303);
    token.send_sync_call("", json!("identify")).assert_status(401);
    send_request(HTTP_CLIENT.get(invitation)).assert_status(404);

    second.post_form("/password", &[("current", PASSWORD), ("password", "the third password")]).assert_status(401);
    second
        .post_form("/password", &[("current", "the second password"), ("password", "the third password")])
        .assert_status(303);
    second.get_page("/").assert_status(303);
    let third =
        UserSession::from_sign_in(&team.server.url, &sign_in(&team, "owner@example.com", "the third password", ""));
    third.get_page("/").assert_status(200);
    third.post_form("/sign-out", &[]);
    third.get_page("/").assert_status(303);
}

#[test]
fn secrets_are_not_stored_or_logged() {
    let team = Team::start_with_database(TeamDatabase::new(None), &[]);
    let link = team.owner.create_invitation("docs", "guest", "viewer");
    send_request(HTTP_CLIENT.get(&link)).assert_status(200);
    let token = team.owner.create_token("ci", &["docs"], ALL_SCOPES);
    token.call_expecting_success("ping", json!({}));
    let files =
        std::fs::read_dir(&team.database.sandbox.home_directory).unwrap().flat_map(|file| std::fs::read(file?.path()));
    let stored_text = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored_text.contains("$argon2id$") && stored_text.contains(r#""route":"/join/{secret}""#));
    let (invitation, cookie) = (link.rsplit('/').next().unwrap(), team.owner.cookie.split_once('=').unwrap().1);
    for secret in [PASSWORD, invitation, cookie, &token.secret] {
        assert!(!stored_text.contains(secret), "{secret}");
    }
}
