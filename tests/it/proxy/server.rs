//! An HTTP server on loopback that records requests, and lets a test write any response, including a malformed one.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

/// The time after which a test stops waiting for the proxy, and fails.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// A recorded HTTP request.
#[derive(Clone, Debug)]
pub struct Request {
    /// The HTTP method.
    pub http_method: String,
    /// The request target: a path and query, or an absolute URL in a request to an HTTP proxy.
    pub target: String,
    /// The request body.
    pub body: String,
    /// The body parsed as JSON, or null if it is not JSON.
    pub message: Value,
    headers: HashMap<String, String>,
}

impl Request {
    /// Returns the value of the header `name`, which must be lowercase, or an empty string if it is absent.
    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Returns the JSON-RPC method, or an empty string if there is none.
    pub fn get_rpc_method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    /// Builds the JSON-RPC response to this request that contains `result`.
    pub fn build_response(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result })
    }

    /// Reads one request from `connection`. Returns `None` if it is malformed or the connection fails.
    fn read_from(connection: impl Read) -> Option<Self> {
        let mut reader = BufReader::new(connection);
        let mut head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let [http_method, target, _] =
            head.next()?.split(' ').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
        let parse_header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = head.filter_map(parse_header).collect();
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        let body = io::read_to_string(reader.take(length)).ok()?;
        Some(Self { http_method, target, message: serde_json::from_str(&body).unwrap_or_default(), body, headers })
    }
}

trait Connection: Read + Write {}
impl<T: Read + Write> Connection for T {}

/// The connection to which a handler writes its response. It closes when the handler returns.
pub struct ResponseWriter(Box<dyn Connection>);

impl ResponseWriter {
    /// Writes `text` unchanged. Returns false if the peer has disconnected.
    pub fn write_raw(&mut self, text: &str) -> bool {
        self.0.write_all(text.as_bytes()).and_then(|()| self.0.flush()).is_ok()
    }

    /// Writes a complete response. `headers` are header lines without line endings.
    pub fn write_response(&mut self, status: u16, headers: &[&str], body: impl ToString) {
        let (headers, body) = (headers.iter().map(|line| format!("{line}\r\n")).collect::<String>(), body.to_string());
        let length = body.len();
        self.write_raw(&format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        ));
    }

    /// Writes a 200 response with the JSON `body`.
    pub fn write_json(&mut self, body: Value) {
        self.write_response(200, &["Content-Type: application/json"], body);
    }

    /// Writes the head of a 200 response that is an event stream.
    pub fn open_stream(&mut self) {
        self.write_raw("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n");
    }

    /// Writes `message` as a server-sent event. Returns false if the peer has disconnected.
    pub fn write_event(&mut self, message: &Value) -> bool {
        self.write_raw(&format!("data: {message}\n\n"))
    }

    /// Blocks until the peer closes the connection.
    pub fn wait_for_disconnect(&mut self) {
        _ = self.0.read(&mut [0]);
    }

    /// Responds as a minimal MCP server: 405 to GET, 202 to a message without an id, and otherwise a result that equals
    /// the request's `params`.
    pub fn write_echo(&mut self, request: &Request) {
        match request.http_method.as_str() {
            "GET" => self.write_response(405, &[], ""),
            _ if request.message["id"].is_null() => self.write_response(202, &[], ""),
            _ => self.write_json(request.build_response(request.message["params"].clone())),
        }
    }
}

/// A server on an ephemeral loopback port, which handles each connection on its own thread.
pub struct Server {
    /// The scheme, host and port.
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Starts an HTTP server that calls `handler` for each request.
    pub fn start_with_handler(handler: impl Fn(&Request, &mut ResponseWriter) + Send + Sync + 'static) -> Self {
        Self::start_with_tls(None, handler)
    }

    /// Starts a server that handles each request with `ResponseWriter::write_echo`.
    pub fn start_echo() -> Self {
        Self::start_with_handler(|request, writer| writer.write_echo(request))
    }

    /// Starts a server that calls `handler` for each request. It serves HTTPS if `tls` is set.
    pub fn start_with_tls(
        tls: Option<Arc<ServerConfig>>,
        handler: impl Fn(&Request, &mut ResponseWriter) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let server = Self { origin, requests: Arc::default() };
        let shared = Arc::new((server.requests.clone(), tls, handler));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (requests, tls, handler) = &*shared;
                    let mut connection: Box<dyn Connection> = match tls {
                        Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket)),
                        None => Box::new(socket),
                    };
                    if let Some(request) = Request::read_from(&mut connection) {
                        requests.lock().unwrap().push(request.clone());
                        handler(&request, &mut ResponseWriter(connection));
                    }
                });
            }
        });
        server
    }

    /// Returns the URL of the MCP endpoint.
    pub fn get_url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    /// Returns the recorded requests that match `filter`, oldest first.
    pub fn find_requests(&self, filter: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| filter(request)).cloned().collect()
    }

    /// Waits until a recorded request matches `filter`, and returns the latest match. Panics after `TIMEOUT`.
    #[track_caller]
    pub fn wait_for_request(&self, filter: impl Fn(&Request) -> bool) -> Request {
        let start_time = Instant::now();
        loop {
            if let Some(request) = self.find_requests(&filter).pop() {
                return request;
            }
            assert!(
                start_time.elapsed() < TIMEOUT,
                "timed out waiting for a matching request; received {:#?}",
                self.find_requests(|_| true)
            );
            thread::sleep(Duration::from_millis(5));
        }
    }
}
