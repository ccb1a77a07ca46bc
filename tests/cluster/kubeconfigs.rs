//! The commands' own client takes the kubeconfigs that kubectl takes, and no others.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use serde_json::{Value, json};

use crate::{
    harness::Scenario,
    support::{Run, assert_has},
};

fn administrators(s: &Scenario) -> Value {
    serde_json::from_str(&s.plane.folder.read("kubeconfig")).unwrap()
}

/// Whether kubectl gets through with this `$KUBECONFIG`, given that krm-teardown does exactly then.
#[track_caller]
fn gets_through(s: &Scenario, paths: &str) -> bool {
    let run = |script: &str| s.shell(script).env("KUBECONFIG", paths).env("HTTPS_PROXY", "http://127.0.0.1:1").run();
    let (kubectl, own) = (run("kubectl get secrets"), run("krm-teardown plan --installed absent"));
    assert_eq!(
        kubectl.code == 0,
        own.stderr.contains("has no Helm release absent"),
        "{}{}",
        kubectl.stderr,
        own.stderr
    );
    kubectl.code == 0
}

#[track_caller]
fn gets_through_with(s: &Scenario, pointer: &str, value: Value) -> bool {
    let mut config = administrators(s);
    *config.pointer_mut(pointer).unwrap() = value;
    s.folder.write("sub/config", config.to_string());
    gets_through(s, "sub/config")
}

#[test]
fn a_list_is_merged_and_its_missing_files_are_passed_over() {
    let s = Scenario::new("helm4");
    let mut config = administrators(&s);
    let users = json!({"apiVersion": "v1", "kind": "Config", "current-context": "", "users": config["users"].take()});
    s.folder.write("users", users.to_string()).write("rest", config.to_string()).write("empty", "");
    s.folder.write("stranger", s.plane.kubeconfig_with("not-a-token"));
    assert!(gets_through(&s, "absent:empty::users:rest:stranger"));
    assert!(!gets_through(&s, "stranger:users:rest"));
}

#[test]
fn credentials_from_a_plugin_a_file_or_a_certificate() {
    let s = Scenario::new("helm4");
    let token = administrators(&s)["users"][0]["user"]["token"].clone();
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    s.folder.write("credential", credential.to_string()).write("sub/token", token.as_str().unwrap());
    let plugin = |file: &str| json!({"exec": {"apiVersion": credential["apiVersion"], "command": "cat", "args": [file], "interactiveMode": "Never"}});
    assert!(gets_through_with(&s, "/users/0/user", plugin("credential")));
    assert!(!gets_through_with(&s, "/users/0/user", plugin("absent")));
    assert!(gets_through_with(&s, "/users/0/user", json!({"tokenFile": "token"})));
    assert!(!gets_through_with(&s, "/users/0/user", json!({"token": token, "as": "nobody"})));

    // Before OpenSSL 3.2, this certificate is of X.509 version 1.
    let authority = s.plane.folder.path("tls");
    let script = format!(
        "openssl req -new -newkey rsa:2048 -nodes -subj /CN=user/O=system:masters -keyout sub/key | \
         openssl x509 -req -CA {0}.crt -CAkey {0}.key -set_serial 1 -days 1 -out sub/crt",
        authority.display()
    );
    s.shell(&script).run().ok();
    assert!(gets_through_with(&s, "/users/0/user", json!({"client-certificate": "crt", "client-key": "key"})));
}

#[test]
fn a_server_is_trusted_only_under_its_own_authority_and_name() {
    let s = Scenario::new("helm4");
    s.folder.write("sub/own.crt", s.plane.folder.read("tls.crt"));
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out sub/other.crt";
    s.folder.command("openssl", request).run().ok();
    let with = |mut cluster: Value| {
        cluster["server"] = administrators(&s)["clusters"][0]["cluster"]["server"].clone();
        gets_through_with(&s, "/clusters/0/cluster", cluster)
    };
    assert!(with(json!({"certificate-authority": "own.crt"})));
    assert!(!with(json!({"certificate-authority": "other.crt"})));
    assert!(!with(json!({"certificate-authority": "own.crt", "tls-server-name": "example.com"})));
    assert!(with(json!({"insecure-skip-tls-verify": true})));
}

#[test]
fn the_clusters_proxy_is_used_with_its_credentials() {
    let s = Scenario::new("helm4");
    let (listener, (sender, heads), port) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel(), s.plane.port);
    let mut config = administrators(&s);
    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://a:b@{}", listener.local_addr().unwrap()).into();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            sender.send(head.collect::<String>()).ok();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to).ok());
            }
        }
    });
    s.folder.write("proxied", config.to_string());
    assert_has(&s.cli("plan --installed absent --kubeconfig proxied").run().stderr, &["has no Helm release absent"]);
    assert_has(&heads.try_recv().unwrap(), &[&format!("CONNECT 127.0.0.1:{port}"), "Basic YTpi"]);
}
