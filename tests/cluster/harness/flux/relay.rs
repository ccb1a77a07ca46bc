//! Helm's command line always writes as the field manager `helm`. This relay makes that `helm-controller`.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

use serde_json::json;

use super::Plane;

/// The file in the control plane's folder that leads through the relay.
pub const KUBECONFIG: &str = "helm-controller-kubeconfig";

pub fn start(plane: &Plane) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "relay",
        "clusters": [{"name": "relay", "cluster": {"server": server}}],
        "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
    });
    plane.folder.write(KUBECONFIG, config.to_string());
    let api_port = plane.api.port;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || relay(&client, api_port).ok());
        }
    });
}

fn relay(client: &TcpStream, api_port: u16) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", api_port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            io::copy(&mut &server, &mut &*client).ok();
            client.shutdown(Shutdown::Both).ok();
        });
        forward_requests(client, &server).ok();
        server.shutdown(Shutdown::Both)
    })
}

/// Ends when the client closes the connection.
fn forward_requests(client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
    let mut requests = BufReader::new(client);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if requests.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        server.write_all(head.replacen("fieldManager=helm", "fieldManager=helm-controller", 1).as_bytes())?;
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        io::copy(&mut requests.by_ref().take(length.unwrap_or(0)), &mut server)?;
    }
}
