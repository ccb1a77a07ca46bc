//! A curl or wget command in a script, and the call that it makes if it goes to the API server.

use std::rc::Rc;

use kube::{
    kubectl::{
        UNKNOWN,
        arguments::Arguments,
        mistakes::{self, Mistake},
        paths,
        requests::Reading,
        verbs::Action,
    },
    types::{Origin, Types},
};

use crate::{
    BadCall, FailureEffect, HostCall, LossReason, Place, Predicate, Value,
    api_server::{ACCOUNT_TOKEN, host_and_path, path_on_api_server},
    call::Call,
    walker::{Flow, StatementContext, UNDECIDED, Walker},
};

/// The flags that take a value. `X=request` gives a flag's short and long name.
const CURL_FLAGS: &str = "X=request H=header d=data o=output w=write-out m=max-time u=user T=upload-file K=config \
    E=cert F=form A=user-agent b=cookie c=cookie-jar D=dump-header e=referer x=proxy r=range cacert capath key url json \
    data-raw data-binary data-urlencode connect-timeout retry retry-delay retry-max-time oauth2-bearer noproxy resolve \
    unix-socket proto stderr url-query data-ascii";
const WGET_FLAGS: &str = "O=output-document o=output-file T=timeout t=tries U=user-agent P=directory-prefix w=wait header \
    method post-data post-file body-data body-file ca-certificate certificate private-key user password";
/// curl's flags whose value is the body, or with `--get` a part of the query.
const DATA_FLAGS: [&str; 5] = ["data", "data-ascii", "data-raw", "data-binary", "data-urlencode"];

struct CommandLine<'w> {
    /// Each flag's name and value. The name is the long one, except for a short flag that takes no value.
    flags: Vec<(&'w str, &'w str)>,
    urls: Vec<&'w str>,
}

impl<'w> CommandLine<'w> {
    fn parse(program: &str, words: &'w [Value<'_>]) -> Self {
        let table = if program == "curl" { CURL_FLAGS } else { WGET_FLAGS };
        let with_value = |name: &str| {
            let mut flags = table.split_ascii_whitespace().map(|flag| flag.split_once('=').unwrap_or((flag, flag)));
            flags.find(|(short, long)| name == *short || name == *long).map(|(_, long)| long)
        };
        let mut line = Self { flags: Vec::new(), urls: Vec::new() };
        let mut words = words.iter().map(|word| word.text.as_str());
        while let Some(word) = words.next() {
            if let Some(long) = word.strip_prefix("--") {
                let apart = || (long, with_value(long).and_then(|_| words.next()).unwrap_or(""));
                line.flags.push(long.split_once('=').unwrap_or_else(apart));
            } else if let Some(letters) = word.strip_prefix('-') {
                for (start, letter) in letters.char_indices() {
                    let (short, rest) = letters[start..].split_at(letter.len_utf8());
                    let Some(long) = with_value(short) else {
                        line.flags.push((short, ""));
                        continue;
                    };
                    line.flags.push((long, if rest.is_empty() { words.next().unwrap_or("") } else { rest }));
                    break;
                }
            } else {
                line.urls.push(word);
            }
        }
        line.urls.extend(line.values(&["url"]).collect::<Vec<_>>());
        line
    }

    fn values(&self, names: &[&str]) -> impl Iterator<Item = &'w str> {
        self.flags.iter().filter(|(name, _)| names.contains(name)).map(|(_, value)| *value)
    }

    fn has(&self, names: &[&str]) -> bool {
        self.values(names).next().is_some()
    }

    /// `path` with the parameters that flags add to its query. `None` if one of those is read from a file.
    fn with_query(&self, path: &str) -> Option<String> {
        let data = self.values(&DATA_FLAGS).filter(|_| self.has(&["G", "get"]));
        data.chain(self.values(&["url-query"])).try_fold(path.to_owned(), |path, parameter| {
            let separator = if path.contains('?') { '&' } else { '?' };
            let (name, _) = parameter.split_once('=').filter(|(name, _)| !name.contains(['@', UNKNOWN]))?;
            (!name.is_empty()).then(|| format!("{path}{separator}{}", parameter.trim_start_matches('+')))
        })
    }

    /// Whether an HTTP error makes the program fail.
    fn exits_failing(&self, client: &str) -> bool {
        client == "wget" || self.has(&["f", "fail", "fail-with-body"])
    }

    /// `None` for a method that is not known.
    fn action(&self) -> Option<Action> {
        let sends_body = self.has(&DATA_FLAGS) || self.has(&["json", "form", "post-data", "post-file"]);
        match self.values(&["request", "method"]).last() {
            Some("DELETE") => Some(Action::Delete { waits: false }),
            Some("PATCH") => Some(Action::Patch { from_manifest: true }),
            Some("PUT") => Some(Action::Update),
            Some("POST") => Some(Action::Create),
            None if self.has(&["upload-file"]) => Some(Action::Update),
            None if sends_body && !self.has(&["G", "get"]) => Some(Action::Create),
            None | Some("GET" | "HEAD") => Some(Action::Get),
            Some(_) => None,
        }
    }

    /// A mistake, other than in the credentials, that keeps a call to the API server from working.
    fn mistake(&self, has_certificates: bool) -> Option<Mistake> {
        const TRUSTING: [&str; 7] =
            ["cacert", "capath", "k", "insecure", "ca-certificate", "no-check-certificate", "ca-directory"];
        let may_name_a_patch =
            |header: &str| header.contains("-patch+") || header.contains([UNKNOWN, '@']) && !header.contains("Bearer");
        if matches!(self.action(), Some(Action::Patch { .. })) && !self.values(&["header"]).any(may_name_a_patch) {
            let help = "send the header `Content-Type: application/merge-patch+json`";
            return Some(Mistake::new("the API server refuses a PATCH that does not say its kind", help));
        }
        if self.urls.iter().any(|url| path_on_api_server(url).is_some() && !url.starts_with("https://")) {
            return Some(Mistake::new("the API server speaks only HTTPS", "start its address with https://"));
        }
        // Not a sure mistake: the image could have the cluster's CA in its trust store.
        let help = "give it the pod's `ca.crt`, with --cacert or --ca-certificate";
        let mistake =
            Mistake { is_sure: false, ..Mistake::new("it does not trust the API server's certificate", help) };
        (!has_certificates && !self.has(&TRUSTING) && self.urls.len() == 1).then_some(mistake)
    }

    fn credentials(&self) -> Credentials {
        let is_authorization = |header: &&str| header.to_lowercase().starts_with("authorization:");
        let token = self.values(&["header"]).filter(is_authorization).chain(self.values(&["oauth2-bearer"])).last();
        let may_be_elsewhere = self.has(&["cert", "certificate", "user"])
            || self.values(&["header"]).any(|header| header.starts_with([UNKNOWN, '@']))
            || self.urls.iter().any(|word| word.starts_with(UNKNOWN));
        match token {
            Some(token) if token.split_once(':').is_some_and(|(_, value)| value.trim() == ACCOUNT_TOKEN) => {
                Credentials::Missing(Mistake::new(
                    "its header lacks the word Bearer",
                    "write `Authorization: Bearer …`",
                ))
            }
            Some(token) if token.ends_with(ACCOUNT_TOKEN) => Credentials::Account,
            Some(token) if token.contains(['$', '`']) => Credentials::Missing(Mistake::new(
                "its token is sent as it is written, since no shell expands it",
                "put the header in double quotes, in a script",
            )),
            None if !may_be_elsewhere => Credentials::Missing(Mistake::new(
                "it sends the API server no credentials",
                "send the pod's token, in the header `Authorization: Bearer …`",
            )),
            _ => Credentials::Other,
        }
    }
}

enum Credentials {
    Account,
    Other,
    Missing(Mistake),
}

/// Whether `url` surely leads to a server other than the API server.
fn is_elsewhere(url: &str) -> bool {
    let (host, path) = host_and_path(url);
    let is_like_the_api = path.starts_with("/apis/")
        || matches!(paths::read(path, Action::Get, &Types::default()), Reading::Requests(all) if all[0].of.origin == Origin::BuiltIn);
    path_on_api_server(url).is_none() && !host.starts_with(UNKNOWN) && !is_like_the_api
}

fn stops_a_sidecar(url: &str) -> bool {
    matches!(host_and_path(url), ("localhost" | "127.0.0.1", "/quitquitquit" | "/shutdown" | "/healthz/ready"))
}

impl<'t> Walker<'_, 't> {
    pub fn http(&mut self, program: &str, words: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        let (line, client) = (CommandLine::parse(program, words), if program == "curl" { "curl" } else { "wget" });
        let on_failure = self.effect_of_http_error(client, &line, context);
        let mut printed = Value::unknown(at.clone());
        let has_settings_file =
            self.setup.files.keys().any(|path| path.ends_with("/.curlrc") || path.ends_with("/.wgetrc"));
        if has_settings_file || line.has(if client == "curl" { &["config"] } else { &["i", "input-file"] }) {
            self.note_program(client, at, on_failure);
            return self.give_up(at, format!("this `{client}` reads its settings from a file"));
        }
        let (first_call, programs) = (self.trace.calls.len(), self.trace.programs.len());
        for url in &line.urls {
            // The pod's token is of use only to the API server, so it tells what an unknown host is.
            let (host, path) = host_and_path(url);
            let is_by_token = host.contains(UNKNOWN) && matches!(line.credentials(), Credentials::Account);
            let path = path_on_api_server(url).or(is_by_token.then_some(path));
            let path = path.and_then(|path| line.with_query(path));
            let path = path.as_deref();
            let reading = path.zip(line.action());
            match (reading.map(|(path, action)| paths::read(path, action, self.setup.types)), line.credentials()) {
                // Stopping a sidecar is not part of the teardown.
                _ if stops_a_sidecar(url) => self.trace.sidecar_stops.push(at.clone()),
                (None, credentials) if is_elsewhere(url) && !matches!(credentials, Credentials::Account) => {
                    self.trace.hosts.push(HostCall { host: host.to_owned(), at: at.clone(), on_failure });
                    self.note_program(client, at, on_failure)
                }
                (Some(Reading::Free), _) => {}
                (Some(_), Credentials::Missing(mistake)) => {
                    self.trace.bad_calls.push(BadCall { at: at.clone(), mistake, on_failure });
                    self.note_program(client, at, on_failure);
                }
                (Some(Reading::Discovery), Credentials::Account) => self.has_probed = true,
                (Some(Reading::Requests(requests)), Credentials::Account) => {
                    let has_certificates = ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"]
                        .iter()
                        .any(|name| self.state.get(name).is_some());
                    let mistake = path.and_then(mistakes::of_path).or_else(|| line.mistake(has_certificates));
                    self.trace.bad_calls.extend(mistake.map(|mistake| BadCall { at: at.clone(), mistake, on_failure }));
                    for request in requests {
                        if request.action == Action::Get {
                            printed.listings.push(self.trace.calls.len());
                        }
                        let call = self.call_for(request, &Arguments::default(), &Rc::from(words), at, context);
                        let is_only_logged = call.is_only_logged && !line.has(&["output", "output-document"]);
                        let preconditions = self.current_preconditions().into();
                        self.add_call(Call { client, on_failure, is_only_logged, preconditions, ..call });
                    }
                }
                _ => {
                    self.note_program(client, at, on_failure);
                    self.give_up(at, format!("the address, method or credentials of this `{client}` are not known"));
                }
            }
        }
        let calls = first_call..self.trace.calls.len();
        if !calls.is_empty() && self.trace.programs.len() == programs {
            let is_checked = line.exits_failing(client);
            self.succeeds_if(if is_checked { Predicate::Succeeded(calls.collect()) } else { Predicate::always() });
        }
        self.output.push(&printed.with_unknown_text());
        UNDECIDED
    }

    /// The effect of a response with an HTTP error status.
    fn effect_of_http_error(
        &self,
        client: &str,
        line: &CommandLine<'_>,
        context: &StatementContext<'t>,
    ) -> FailureEffect {
        let only_reads = line.action() == Some(Action::Get);
        let exits_failing = line.exits_failing(client);
        let keeps_answer = context.is_captured || line.values(&["output"]).any(|path| !path.starts_with("/dev/"));
        if (only_reads && context.is_condition)
            || (keeps_answer && !exits_failing && context.script.error_handling.can_fail_later)
        {
            FailureEffect::Handled
        } else if exits_failing || (keeps_answer && (only_reads || context.is_condition)) {
            self.failure_effect(context)
        } else {
            FailureEffect::Lost(LossReason::NoFailFlag)
        }
    }
}
