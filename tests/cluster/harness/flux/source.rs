//! A stand-in for source-controller, from which the real helm-controller fetches the published charts.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::Arc,
    thread,
};

use serde_json::json;

use super::{super::api::path_of, Plane, SOURCE_API};
use crate::support::{Run, text};

pub fn start(plane: &Arc<Plane>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let charts = plane.folder.path("charts");
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            send_package(&charts, client).ok();
        }
    });
    plane.repeat(port, |port, plane| announce_artifacts(plane, *port));
}

fn send_package(charts: &Path, mut client: TcpStream) -> io::Result<()> {
    let head: Vec<String> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.strip_prefix("GET /")?.split(' ').next());
    let package = fs::read(charts.join(path.unwrap_or_default()))?;
    write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", package.len())?;
    client.write_all(&package)
}

/// Makes each new or changed HelmChart ready.
fn announce_artifacts(plane: &Plane, port: u16) {
    const TIME: &str = "2026-01-01T00:00:00Z";
    for chart in plane.api.list(&format!("{SOURCE_API}/helmcharts")) {
        let generation = &chart["metadata"]["generation"];
        if chart["status"]["observedGeneration"] == *generation {
            continue;
        }
        let package = text(&chart["spec"]["chart"]);
        let checksum = plane.folder.command("sha256sum", &format!("charts/{package}")).run().ok();
        let artifact = json!({
            "path": package, "url": format!("http://127.0.0.1:{port}/{package}"), "lastUpdateTime": TIME,
            "digest": format!("sha256:{}", &checksum[..64]), "revision": format!("0.1.0+{generation}"),
        });
        let ready = json!({"type": "Ready", "status": "True", "reason": "Succeeded", "message": "", "lastTransitionTime": TIME});
        let status = json!({"observedGeneration": generation, "artifact": artifact, "conditions": [ready]});
        plane.api.patch(&format!("{}/status", path_of(SOURCE_API, "helmcharts", &chart)), &json!({"status": status}));
    }
}
