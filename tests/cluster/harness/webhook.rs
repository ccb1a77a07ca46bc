//! An admission webhook that allows everything, for as long as its workload exists.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
};

use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Plane, proxy::tls_config};
use crate::support::Run;

/// The `webhooks` of a configuration that fails closed on new pods. It answers while the object at `workload` exists.
pub fn pod_webhooks(plane: &Plane, workload: String) -> Value {
    let (api, tls, listener) = (plane.api.clone(), tls_config(plane), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten().filter(|_| api.get(&workload).is_some()) {
            let mut client = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
            allow(&mut client).ok();
        }
    });
    json!([{
        "name": "inject.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
        "clientConfig": {"url": url, "caBundle": plane.folder.command("base64", "-w0 tls.crt").run().ok()},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }])
}

fn allow(client: &mut (impl Read + Write)) -> io::Result<()> {
    let mut request = BufReader::new(&mut *client);
    (&mut request).lines().map_while(Result::ok).find(String::is_empty);
    let mut reviews = serde_json::Deserializer::from_reader(request).into_iter::<Value>();
    let review = reviews.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let response = json!({"uid": review["request"]["uid"], "allowed": true});
    let body = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string();
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
    write!(client, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    client.flush()
}
