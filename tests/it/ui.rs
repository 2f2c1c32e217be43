//! A running `pathrule ui`, and a raw HTTP connection to it on which the caller controls every header.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox};

/// A `pathrule ui` child process, which is killed on drop, and one persistent connection to it.
pub struct ConsoleProcess {
    process: Child,
    connection: BufReader<TcpStream>,
    /// The path and query of the printed sign-in link.
    pub sign_in_link: String,
    /// The `cookie` header of every request. It is empty until `sign_in` is called.
    pub cookie: String,
}

/// An HTTP response from the console.
pub struct ConsoleResponse {
    /// The status code.
    pub status: u16,
    /// The status line and the header lines.
    head: Vec<String>,
    /// The response body.
    pub body: String,
}

impl ConsoleProcess {
    /// Starts the console in `sandbox` on an ephemeral port, and connects to it.
    pub fn start_in_sandbox(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
        let mut process =
            command.args(["ui", "--no-open"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, query) = url.trim_start_matches("http://").split_once('/').unwrap();
        let connection = BufReader::new(TcpStream::connect(address).unwrap());
        Self { process, connection, sign_in_link: format!("/{query}"), cookie: String::new() }
    }

    /// Follows the sign-in link, and stores the session cookie.
    pub fn sign_in(&mut self) {
        self.cookie =
            self.get_page(&self.sign_in_link.clone()).get_header("set-cookie").split(';').next().unwrap().into();
    }

    /// Sends a GET request for `url`, which is a path with an optional query.
    pub fn get_page(&mut self, url: &str) -> ConsoleResponse {
        self.send_request(&format!("GET {url}"), &["host: 127.0.0.1"], "")
    }

    /// Sends a request and reads its response. `method_and_url` has the form `GET /`, and `headers` are complete header
    /// lines, to which `cookie` and `content-length` are appended.
    pub fn send_request(&mut self, method_and_url: &str, headers: &[&str], body: &str) -> ConsoleResponse {
        let (headers, cookie, length) = (headers.join("\r\n"), &self.cookie, body.len());
        let request = format!(
            "{method_and_url} HTTP/1.1\r\n{headers}\r\ncookie: {cookie}\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.connection.get_mut().write_all(request.as_bytes()).unwrap();
        let lines = self.connection.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        let mut response = ConsoleResponse { status, head, body: String::new() };
        let length = response.get_header("content-length").parse().unwrap();
        self.connection.by_ref().take(length).read_to_string(&mut response.body).unwrap();
        response
    }
}

impl Drop for ConsoleProcess {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl ConsoleResponse {
    /// Returns the value of the header `name`, which must be lowercase. Panics if it is absent.
    pub fn get_header(&self, name: &str) -> &str {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap()
    }
}
