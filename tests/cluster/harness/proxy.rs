//! A TLS proxy on loopback, between a pod and the API server, that injects faults.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::json;

use super::Plane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status, and no `Retry-After` that would have kubectl itself try again.
    Status(u16),
    /// Closes the connection without passing the call on.
    Reset,
    /// Passes the call on, and closes the connection without an answer.
    LostAnswer,
    /// Passes the call on after this time, if its caller still waits. A slow admission webhook has this effect.
    Delay(Duration),
    /// Never answers.
    Hang,
}

/// What a call meets when the API server, or the way to it, has a bad moment.
pub const PASSING_FAULTS: [Fault; 5] =
    [Fault::Status(500), Fault::Status(503), Fault::Status(429), Fault::Reset, Fault::LostAnswer];

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// With its query.
    pub path: String,
    pub fault: Option<Fault>,
    pub answer_bytes: u64,
}

impl Call {
    pub fn is(&self, method: &str, part_of_path: &str) -> bool {
        self.method == method && self.path.contains(part_of_path)
    }
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

/// It serves until the process ends.
#[derive(Clone)]
pub struct Proxy {
    pub port: u16,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Proxy {
    /// `rule` sees each call as it arrives, one at a time.
    pub fn start(plane: &Plane, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) -> Self {
        let tls = tls_config(plane);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), calls: Arc::default() };
        let (shared, upstream, rule) = (proxy.clone(), plane.api.port, Arc::new(Mutex::new(Box::new(rule) as Rule)));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (proxy, rule) = (shared.clone(), rule.clone());
                socket.set_nodelay(true).unwrap();
                let client = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                // An error means that the client has gone.
                thread::spawn(move || proxy.serve(client, upstream, &rule).ok());
            }
        });
        proxy
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn faults(&self) -> usize {
        self.calls().iter().filter(|call| call.fault.is_some()).count()
    }

    /// Serves one call. `upstream` is the port of `kubectl proxy`, which keeps a caller's own token.
    fn serve(
        &self,
        mut client: StreamOwned<ServerConnection, TcpStream>,
        upstream: u16,
        rule: &Mutex<Rule>,
    ) -> io::Result<()> {
        let (mut call, request) = read_request(&mut BufReader::new(&mut client))?;
        call.fault = rule.lock().unwrap()(&call);
        let position = {
            let mut calls = self.calls.lock().unwrap();
            calls.push(call.clone());
            calls.len() - 1
        };
        match call.fault {
            Some(Fault::Status(code)) => client.write_all(failure(code).as_bytes())?,
            Some(Fault::Reset) => return Ok(()),
            Some(Fault::Hang) => return client.read_to_end(&mut Vec::new()).map(drop),
            fault => {
                if let Some(Fault::Delay(time)) = fault {
                    // The read ends early only if the caller hangs up.
                    client.sock.set_read_timeout(Some(time))?;
                    if !client.read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                        return Ok(());
                    }
                }
                let mut server = TcpStream::connect(("127.0.0.1", upstream))?;
                server.write_all(&request)?;
                if fault == Some(Fault::LostAnswer) {
                    return server.read(&mut [0]).map(drop);
                }
                let bytes = io::copy(&mut server, &mut client)?;
                self.calls.lock().unwrap()[position].answer_bytes = bytes;
            }
        }
        client.conn.send_close_notify();
        client.flush()
    }
}

/// With the API server's own certificate.
pub(super) fn tls_config(plane: &Plane) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(plane.folder.path("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(plane.folder.path("tls.key")).unwrap();
    #[expect(deprecated, reason = "a test on loopback needs no post-quantum cipher")]
    let builder = ServerConfig::builder().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).unwrap())
}

/// The call, and its bytes with the wish that the server close the connection after its answer.
fn read_request(client: &mut impl BufRead) -> io::Result<(Call, Vec<u8>)> {
    let head: Vec<String> = client.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let [method, path, _] = head.first().map_or(Vec::new(), |line| line.split(' ').collect())[..] else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let header = |name: &str| {
        head.iter().find_map(|line| line.split_at_checked(name.len()).filter(|(own, _)| own.eq_ignore_ascii_case(name)))
    };
    let header = |name: &str| header(name).map(|(_, value)| value);
    assert!(header("Authorization: ").is_some(), "a call without a token would pass as the administrator's");
    // Uncompressed, an answer's size is that of what it holds.
    let passed: String =
        head.iter().filter(|line| !line.starts_with("Accept-Encoding")).flat_map(|line| [line, "\r\n"]).collect();
    let mut request = format!("{passed}Accept-Encoding: identity\r\nConnection: close\r\n\r\n").into_bytes();
    client.take(header("Content-Length: ").map_or(0, |length| length.parse().unwrap())).read_to_end(&mut request)?;
    while header("Transfer-Encoding: ").is_some()
        && !request.ends_with(b"\r\n0\r\n\r\n")
        && client.read_until(b'\n', &mut request)? > 0
    {}
    Ok((Call { method: method.to_owned(), path: path.to_owned(), fault: None, answer_bytes: 0 }, request))
}

fn failure(code: u16) -> String {
    let reason = match code {
        403 => "Forbidden",
        404 => "NotFound",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        _ => "InternalError",
    };
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": "an injected fault"});
    let (body, headers) = (status.to_string(), "Content-Type: application/json\r\nConnection: close");
    format!("HTTP/1.1 {code} {reason}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

/// Fails one call in `period`, in each of the ways in which a call can.
pub fn at_random(seed: u64, period: u8) -> impl FnMut(&Call) -> Option<Fault> + Send {
    let mut random = fastrand::Rng::with_seed(seed);
    move |_| (random.u8(..period) == 0).then(|| PASSING_FAULTS[random.usize(..PASSING_FAULTS.len())])
}

/// Fails the first try of every different call, so that a test meets a fault at each place where one can be.
pub fn on_each_first_try() -> impl FnMut(&Call) -> Option<Fault> + Send {
    let mut seen = std::collections::HashSet::new();
    let mut faults = PASSING_FAULTS.into_iter().cycle();
    move |call| seen.insert((call.method.clone(), call.path.clone())).then(|| faults.next().unwrap())
}
