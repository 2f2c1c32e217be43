//! Test fixtures for the team server: its database, a running `pathrule serve`, and HTTP clients that act as signed-in
//! users and as API tokens. The benchmarks include this file too.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use pathrule_shared::env;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tokio::runtime::Runtime;

use crate::sandbox::{self, PATHRULE_EXECUTABLE, Sandbox};

/// The password of every test account.
pub const PASSWORD: &str = "correct horse battery";
/// The OAuth scope for reading items.
pub const READ_SCOPE: &str = "pathrule:read";
/// The OAuth scope for writing items.
pub const WRITE_SCOPE: &str = "pathrule:write";
/// The OAuth scope for logging activity.
pub const ACTIVITY_SCOPE: &str = "pathrule:activity";
/// Every OAuth scope.
pub const ALL_SCOPES: &[&str] = &[READ_SCOPE, WRITE_SCOPE, ACTIVITY_SCOPE];

/// The runtime on which the synchronous helpers run their requests.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Creates an HTTP client for loopback servers that does not follow redirects.
pub fn create_http_client() -> Client {
    let builder = pathrule_transport::http::create_client_builder(&"http://127.0.0.1".parse().unwrap()).unwrap();
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

/// The HTTP client that all tests share.
pub static HTTP_CLIENT: LazyLock<Client> = LazyLock::new(create_http_client);

/// Returns the URL of a PostgreSQL server on which tests may create databases. `None` selects SQLite.
pub fn get_postgres_url() -> Option<String> {
    env::get_string_variable(env::PATHRULE_TEST_POSTGRES)
}

/// An empty team database, with the sandbox in which its servers run.
pub struct TeamDatabase {
    /// The value for `pathrule serve --database`.
    pub url: String,
    /// The sandbox of the server processes. Its home directory contains the SQLite file.
    pub sandbox: Sandbox,
}

impl TeamDatabase {
    /// Creates a database on the server at `postgres_url`, or selects an SQLite file if that is `None`.
    pub fn new(postgres_url: Option<String>) -> Self {
        let sandbox = Sandbox::without_workspace();
        let url = match postgres_url {
            None => format!("sqlite:{}", sandbox.home_directory.join("team.db").display()),
            Some(server) => {
                let name = format!("test_{:x}", fastrand::u64(..));
                execute_sql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
                format!("{server}/{name}")
            }
        };
        Self { url, sandbox }
    }

    /// Executes the SQL `statements` on a new connection.
    pub fn execute_sql(&self, statements: &str) {
        execute_sql(&self.url, statements);
    }

    /// Starts a server on this database with the additional arguments `args`.
    pub fn start_server(&self, args: &[&str]) -> ServerProcess {
        ServerProcess::start_in_sandbox(&self.sandbox, &[&["--database", &self.url], args].concat())
    }
}

fn execute_sql(url: &str, statements: &str) {
    sqlx::any::install_default_drivers();
    RUNTIME.block_on(async {
        let mut connection = AnyConnection::connect(url).await.unwrap();
        connection.execute(AssertSqlSafe(statements)).await.unwrap();
        connection.close().await.unwrap();
    });
}

/// A running `pathrule serve`, which is killed on drop. It logs to `serve.log` in the sandbox's home directory.
pub struct ServerProcess {
    /// The server process.
    pub child: Child,
    /// The public URL.
    pub url: String,
    /// The bound address, as `HOST:PORT`.
    pub address: String,
    /// The link that creates the first owner, or `None` if an owner exists.
    pub setup_link: Option<String>,
}

impl ServerProcess {
    /// Starts a server on an ephemeral port with `args`, and waits until it listens. Panics with its log if it exits.
    pub fn start_in_sandbox(sandbox: &Sandbox, args: &[&str]) -> Self {
        let log_file = sandbox.home_directory.join("serve.log");
        let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
        command.args(["serve", "--json", "--listen", "127.0.0.1:0"]).args(args).stdout(Stdio::piped());
        command.stderr(std::fs::File::options().create(true).append(true).open(&log_file).unwrap());
        let mut child = command.spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let startup_report: Value = match line {
            Some(line) => serde_json::from_str(&line.unwrap()).unwrap(),
            None => panic!("{:?}: {}", child.wait(), std::fs::read_to_string(log_file).unwrap()),
        };
        let get_string = |key: &str| startup_report[key].as_str().map(str::to_owned);
        Self {
            child,
            url: get_string("url").unwrap(),
            address: get_string("address").unwrap(),
            setup_link: get_string("first_owner"),
        }
    }

    /// Registers `owner@example.com` as the first owner of the workspace `docs`, and returns that user.
    pub fn create_first_owner(&self) -> UserSession {
        let fields = [("name", "Owner"), ("email", "owner@example.com"), ("password", PASSWORD), ("workspace", "Docs")];
        UserSession::from_sign_in(
            &self.url,
            &send_request(add_form_body(HTTP_CLIENT.post(self.setup_link.as_ref().unwrap()), &fields)),
        )
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// A running server with the workspace `docs` and its owner.
pub struct Team {
    /// The server process.
    pub server: ServerProcess,
    /// The signed-in owner of `docs`.
    pub owner: UserSession,
    /// The server's database.
    pub database: TeamDatabase,
}

impl Team {
    /// Starts a server on a new database: PostgreSQL if `PATHRULE_TEST_POSTGRES` is set, otherwise SQLite.
    pub fn start() -> Self {
        Self::start_with_database(TeamDatabase::new(get_postgres_url()), &[])
    }

    /// Starts a server on `database` with `args`, and registers its first owner.
    pub fn start_with_database(database: TeamDatabase, args: &[&str]) -> Self {
        let server = database.start_server(args);
        Self { owner: server.create_first_owner(), server, database }
    }

    /// Returns the absolute URL of `path` on the server.
    pub fn get_url(&self, path: &str) -> String {
        format!("{}{path}", self.server.url)
    }
}

/// An HTTP response whose body has been read.
#[derive(Debug)]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// The response headers.
    pub headers: HeaderMap,
    /// The body.
    pub text: String,
}

/// Sends `request` and reads the whole response. Returns an error if the connection fails.
pub fn try_send_request(request: RequestBuilder) -> reqwest::Result<HttpResponse> {
    RUNTIME.block_on(async {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(HttpResponse { status, headers, text: response.text().await? })
    })
}

/// Sends `request` and reads the whole response. Panics if the connection fails.
pub fn send_request(request: RequestBuilder) -> HttpResponse {
    try_send_request(request).unwrap()
}

/// Encodes `fields` as a URL query string.
pub fn encode_query(fields: &[(&str, &str)]) -> String {
    Url::parse_with_params("http://host", fields).unwrap().query().unwrap().into()
}

/// Sets `fields` as the URL-encoded body of `request`.
pub fn add_form_body(request: RequestBuilder, fields: &[(&str, &str)]) -> RequestBuilder {
    request.header("content-type", "application/x-www-form-urlencoded").body(encode_query(fields))
}

impl HttpResponse {
    /// Asserts that the status code equals `status`.
    #[track_caller]
    pub fn assert_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    /// Parses the body as JSON. Panics if it is invalid.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    /// Returns the value of the header `name`. Panics if it is absent.
    #[track_caller]
    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name}: {self:#?}")).to_str().unwrap()
    }

    /// Returns the first HTML `value` attribute in the body that follows `marker`. Panics if there is none.
    #[track_caller]
    pub fn find_value_after(&self, marker: &str) -> String {
        let (_, after_marker) = self.text.split_once(marker).unwrap_or_else(|| panic!("no {marker}: {self:#?}"));
        let (_, value) = after_marker.split_once("value=\"").unwrap_or_else(|| panic!("no value attribute: {self:#?}"));
        value.split('"').next().unwrap().into()
    }

    /// Parses the tool's JSON result from a response to `tools/call`.
    #[track_caller]
    pub fn parse_tool_result(&self) -> Value {
        let text = self.parse_json()["result"]["content"][0]["text"].take();
        serde_json::from_str(text.as_str().unwrap_or_else(|| panic!("{self:#?}"))).unwrap()
    }
}

/// The browser session of a signed-in user.
#[derive(Clone)]
pub struct UserSession {
    /// The base URL of the server.
    pub url: String,
    /// The session cookie, as `NAME=VALUE`.
    pub cookie: String,
}

impl UserSession {
    /// Creates a session on the server at `url` from the cookie that `response` sets.
    #[track_caller]
    pub fn from_sign_in(url: &str, response: &HttpResponse) -> Self {
        Self { url: url.into(), cookie: response.get_header("set-cookie").split(';').next().unwrap().into() }
    }

    /// Sends a GET request for `path` with the session cookie.
    pub fn get_page(&self, path: &str) -> HttpResponse {
        send_request(HTTP_CLIENT.get(format!("{}{path}", self.url)).header("cookie", &self.cookie))
    }

    /// Posts the form `fields` to `path` with the session cookie.
    pub fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> HttpResponse {
        send_request(
            add_form_body(HTTP_CLIENT.post(format!("{}{path}", self.url)), fields).header("cookie", &self.cookie),
        )
    }

    /// Invites `NAME@example.com` to `workspace` with `role`, and returns the invitation link.
    pub fn create_invitation(&self, workspace: &str, name: &str, role: &str) -> String {
        let fields = [("email", &*format!("{name}@example.com")), ("role", role)];
        self.post_form(&format!("/w/{workspace}/invitations"), &fields).find_value_after("id=\"secret\"")
    }

    /// Invites `NAME@example.com` to `workspace` with `role`, accepts the invitation, and returns the new member.
    pub fn add_member(&self, workspace: &str, name: &str, role: &str) -> Self {
        let link = self.create_invitation(workspace, name, role);
        Self::from_sign_in(
            &self.url,
            &send_request(add_form_body(HTTP_CLIENT.post(link), &[("name", name), ("password", PASSWORD)])),
        )
    }

    /// Sets the role of the member `name` in `docs`. `None` removes the member.
    pub fn set_role(&self, name: &str, role: Option<&str>) -> HttpResponse {
        let user_id = self.get_page("/w/docs/members").find_value_after(&format!("<td>{name}@example.com"));
        let mut fields = vec![("user", &*user_id)];
        if let Some(role) = role {
            fields.push(("role", role));
        }
        self.post_form("/w/docs/members", &fields)
    }

    /// Creates a 30-day API token called `name`, limited to `workspaces` and `scopes`.
    pub fn create_token(&self, name: &str, workspaces: &[&str], scopes: &[&str]) -> Token {
        let mut fields = vec![("name", name), ("days", "30")];
        fields.extend(workspaces.iter().map(|id| ("workspace", *id)));
        fields.extend(scopes.iter().map(|scope| ("scope", *scope)));
        Token { url: self.url.clone(), secret: self.post_form("/tokens", &fields).find_value_after("id=\"secret\"") }
    }

    /// Grants every scope in `docs` on the consent page at `url`, and returns the redirect location.
    pub fn grant_consent(&self, url: &str) -> String {
        let mut fields = vec![("decision", "allow"), ("workspace", "docs")];
        fields.extend(ALL_SCOPES.iter().map(|scope| ("scope", *scope)));
        self.post_form(url.strip_prefix(&self.url).unwrap(), &fields).get_header("location").into()
    }

    /// Runs `pathrule login` in `sandbox`, and completes the browser steps as this user.
    pub fn log_in(&self, sandbox: &Sandbox) {
        let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
        command.args(["login", &self.url]).env(env::BROWSER, "no-such-browser").stdout(Stdio::null());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let first_line = stderr.next().unwrap();
        let sign_in_url =
            first_line.strip_prefix("pathrule: to sign in, open ").unwrap_or_else(|| panic!("{first_line}"));
        _ = try_send_request(
            HTTP_CLIENT.get(self.grant_consent(send_request(HTTP_CLIENT.get(sign_in_url)).get_header("location"))),
        );
        assert!(child.wait().unwrap().success(), "{:?}", Vec::from_iter(stderr));
    }

    /// Creates a checkout that is signed in as this user and linked to `docs`.
    pub fn create_checkout(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        self.log_in(&sandbox);
        sandbox.run_pathrule(&["link", "docs"]).assert_success();
        sandbox
    }
}

/// A client that authenticates with a bearer token.
#[derive(Clone)]
pub struct Token {
    /// The base URL of the server.
    pub url: String,
    /// The bearer token. If it is empty, requests have no `Authorization` header.
    pub secret: String,
}

impl Token {
    fn build_post_request(&self, client: &Client, path: &str, body: &Value) -> RequestBuilder {
        let request = client.post(format!("{}{path}", self.url)).json(body);
        if self.secret.is_empty() { request } else { request.bearer_auth(&self.secret) }
    }

    /// Builds a JSON-RPC request for `method` to `/mcp`.
    pub fn build_rpc_request(&self, client: &Client, method: &str, params: Value) -> RequestBuilder {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let request = self.build_post_request(client, "/mcp", &message).header("mcp-protocol-version", "2025-11-25");
        request.header("accept", "application/json, text/event-stream")
    }

    /// Builds a `tools/call` request. `tool` is the name without the `pathrule_` prefix.
    pub fn build_tool_request(&self, client: &Client, tool: &str, arguments: Value) -> RequestBuilder {
        self.build_rpc_request(
            client,
            "tools/call",
            json!({ "name": format!("pathrule_{tool}"), "arguments": arguments }),
        )
    }

    /// Calls `tool` with `arguments`, and returns its result, which may be an error.
    #[track_caller]
    pub fn call_tool(&self, tool: &str, arguments: Value) -> Value {
        send_request(self.build_tool_request(&HTTP_CLIENT, tool, arguments)).parse_tool_result()
    }

    /// Calls `tool` with `arguments`, asserts that it succeeds, and returns its result.
    #[track_caller]
    pub fn call_expecting_success(&self, tool: &str, arguments: Value) -> Value {
        let result = self.call_tool(tool, arguments);
        assert_eq!(result["ok"], true, "{result}");
        result
    }

    /// Posts `call` for `workspace` to `/sync`.
    pub fn send_sync_call(&self, workspace: &str, call: Value) -> HttpResponse {
        send_request(self.build_post_request(&HTTP_CLIENT, "/sync", &json!({ "workspace": workspace, "call": call })))
    }

    /// Runs `pathrule login --with-token` in `sandbox` with this token.
    pub fn log_in(&self, sandbox: &Sandbox) {
        let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
        sandbox::run_command(command.args(["login", &self.url, "--with-token"]), format!("{}\r\n", self.secret))
            .assert_success();
    }
}
