//! A node whose kubelet's port answers `kubectl logs`.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Plane, api::path_of, proxy::tls_config};
use crate::support::{name_of, text};

const NAME: &str = "node-with-logs";

#[derive(Clone, Default)]
pub struct Node {
    /// By `NAMESPACE/POD/CONTAINER`.
    logs: Arc<Mutex<HashMap<String, String>>>,
}

impl Node {
    pub fn start(plane: &Plane) -> Self {
        let (node, tls, listener) = (Self::default(), tls_config(plane), TcpListener::bind("127.0.0.1:0").unwrap());
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
        });
        plane.api.create("/api/v1/nodes", &json!({"metadata": {"name": NAME}, "status": status})).unwrap();
        let served = node.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (node, client) =
                    (served.clone(), StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket));
                thread::spawn(move || node.answer(client).ok());
            }
        });
        node
    }

    fn answer(&self, mut client: StreamOwned<ServerConnection, TcpStream>) -> io::Result<()> {
        let head: Vec<String> =
            BufReader::new(&mut client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split_once("/containerLogs/")?.1.split([' ', '?']).next());
        let (status, log) = match path.and_then(|path| self.logs.lock().unwrap().get(path).cloned()) {
            Some(log) => ("200 OK", log),
            None => ("400 Bad Request", "the container has not started".to_owned()),
        };
        write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{log}", log.len())?;
        client.conn.send_close_notify();
        client.flush()
    }

    /// Does what the scheduler would.
    pub fn take(&self, plane: &Plane, pod: &Value) {
        let binding = json!({"metadata": {"name": name_of(pod)}, "target": {"kind": "Node", "name": NAME}});
        plane.api.create(&format!("{}/binding", path_of("/api/v1", "pods", pod)), &binding);
    }

    pub fn set_log(&self, pod: &Value, container: &Value, log: String) {
        let path = format!("{}/{}/{}", text(&pod["metadata"]["namespace"]), name_of(pod), text(&container["name"]));
        self.logs.lock().unwrap().insert(path, log);
    }

    /// A pod on a node goes only when its kubelet says that it has stopped.
    pub fn release(&self, plane: &Plane, pod: &Value) {
        let path = path_of("/api/v1", "pods", pod);
        if plane.api.get(&path).is_some_and(|now| now["metadata"]["deletionTimestamp"].is_string()) {
            plane.api.delete(&format!("{path}?gracePeriodSeconds=0"));
        }
    }
}
