//! The overhead of `pathrule proxy`. The server only echoes, so the difference from a direct socket is the proxy's
//! cost.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::json;

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox};
use crate::timer::{Samples, time_action};

const STARTUP_ROUNDS: usize = 100;
/// Pairs of a message size in bytes and the number of calls of that size.
const CALLS: &[(usize, usize)] = &[(100, 2000), (1_000_000, 100), (10_000_000, 20)];

/// Measures the proxy's start-up, and round trips at each message size in `CALLS`.
pub fn measure_round_trips(_: &[usize]) {
    let sandbox = Sandbox::without_workspace();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            std::thread::spawn(move || serve_connection(&socket));
        }
    });
    let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
    command.args(["proxy", &format!("http://{address}/mcp")]);

    let mut startup_samples = Samples::default();
    for _ in 0..STARTUP_ROUNDS {
        assert!(
            startup_samples.time_against_cat(&sandbox, &mut command, build_request(100).as_bytes()).contains("result")
        );
    }
    startup_samples.print_report("start, one call and exit, against cat", 0, None);

    let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut stdout) = (proxy.stdin.take().unwrap(), BufReader::new(proxy.stdout.take().unwrap()));
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    let mut socket_reader = BufReader::new(&socket);
    for &(byte_count, call_count) in CALLS {
        let (line, mut samples) = (build_request(byte_count), Samples::default());
        let http_request = format_http_message("POST /mcp HTTP/1.1", &line);
        for _ in 0..call_count {
            let mut response = String::new();
            let subject = time_action(|| {
                stdin.write_all(line.as_bytes()).and_then(|()| stdout.read_line(&mut response)).unwrap()
            });
            assert!(response.len() > byte_count && response.contains("result"));
            samples.add_pair(
                subject,
                time_action(|| {
                    (&socket).write_all(http_request.as_bytes()).map(|()| read_body(&mut socket_reader)).unwrap()
                }),
            );
        }
        samples.print_report(&format!("{byte_count} bytes each way, against a bare socket"), 0, None);
    }
    drop(stdin);
    proxy.wait().unwrap();
}

fn build_request(byte_count: usize) -> String {
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "echo", "params": ["x".repeat(byte_count)] }))
}

/// Responds to each request on `socket` with a result that equals its `params`.
fn serve_connection(mut socket: &TcpStream) {
    socket.set_nodelay(true).unwrap();
    let mut reader = BufReader::new(socket);
    while let Some(body) = read_body(&mut reader) {
        let response = body.replacen(r#""method":"echo","params""#, r#""result""#, 1);
        socket.write_all(format_http_message("HTTP/1.1 200 OK", &response).as_bytes()).unwrap();
    }
}

fn format_http_message(first_line: &str, body: &str) -> String {
    format!("{first_line}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn read_body(reader: &mut impl BufRead) -> Option<String> {
    let head = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last()?;
    std::io::read_to_string(reader.take(length)).ok()
}
