//! A round-robin TCP load balancer for server replicas, which also records all traffic.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Default)]
struct State {
    /// The `HOST:PORT` address of each backend.
    backends: Vec<String>,
    /// The client side of each forwarded connection.
    open_connections: Vec<TcpStream>,
    traffic: Vec<u8>,
}

/// A load balancer that listens on an ephemeral loopback port.
pub struct LoadBalancer {
    /// The base URL to which clients connect.
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl LoadBalancer {
    /// Starts a load balancer with no backends.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let load_balancer = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = load_balancer.state.clone();
        std::thread::spawn(move || {
            for (connection_index, client) in listener.incoming().flatten().enumerate() {
                let mut guard = state.lock().unwrap();
                let candidates = guard.backends.iter().cycle().skip(connection_index).take(guard.backends.len());
                let Some(backend) = candidates.flat_map(TcpStream::connect).next() else { continue };
                for (source, destination) in [(&client, &backend), (&backend, &client)] {
                    let (source, destination, state) =
                        (source.try_clone().unwrap(), destination.try_clone().unwrap(), state.clone());
                    std::thread::spawn(move || forward_bytes(source, destination, &state));
                }
                guard.open_connections.push(client);
            }
        });
        load_balancer
    }

    /// Replaces the backend addresses, and closes every open connection. With no `backends`, the server is unreachable.
    pub fn set_backends(&self, backends: &[&str]) {
        let mut state = self.state.lock().unwrap();
        state.backends = backends.iter().map(|address| (*address).into()).collect();
        for client in state.open_connections.drain(..) {
            _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Returns the bytes forwarded in either direction since the previous call.
    pub fn take_traffic(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.state.lock().unwrap().traffic)).into()
    }
}

/// Forwards and records bytes from `source` to `destination` until either closes, then shuts `destination` down.
fn forward_bytes(mut source: TcpStream, mut destination: TcpStream, state: &Mutex<State>) {
    let mut buffer = [0; 1 << 16];
    _ = destination.set_nodelay(true);
    while let Ok(length @ 1..) = source.read(&mut buffer) {
        state.lock().unwrap().traffic.extend(&buffer[..length]);
        if destination.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    _ = destination.shutdown(Shutdown::Both);
}
