//! A kubectl command in a script: the calls that it makes, and what it prints.

use std::rc::Rc;

use kube::{
    kubectl::{
        UNKNOWN,
        arguments::Arguments,
        mistakes,
        mistakes::Mistake,
        requests,
        requests::{Manifests, Reading, Request},
        verbs::Action,
    },
    types::Type,
};

use crate::{
    BadCall, FailureEffect, ListingFilter, Place, Value, api_server,
    call::{Call, Reach},
    precondition::Predicate,
    value::Evidence,
    walker::{Flow, StatementContext, UNDECIDED, Walker},
};

pub const NAMES_NO_OBJECTS: &str = "this kubectl call names no objects";
/// The most words in a kubectl command. Each name makes a call, and rules parse the whole line again for each call.
const MAX_WORDS: usize = 1000;
/// The cost of one call towards the limit on work. Every rule reads every call.
const CALL_BYTES: usize = 4096;

impl<'t> Walker<'_, 't> {
    pub fn kubectl(&mut self, words: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        if words.len() > MAX_WORDS {
            return self.give_up(at, "this kubectl call has more words than can be followed");
        }
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let arguments = Arguments::parse(&texts);
        let kubeconfig = arguments
            .value("kubeconfig")
            .or_else(|| Some(self.state.get("KUBECONFIG")?.first()?.text.as_str()).filter(|path| !path.is_empty()));
        let is_remote =
            kubeconfig.is_some_and(|path| self.setup.secret_folders.iter().any(|folder| path.starts_with(folder)));
        let second = arguments.operands.get(1).map_or("", |(_, word)| word);
        self.has_own_config |=
            arguments.subcommand() == "config" && (second.starts_with("set") || second == "use-context");
        self.unresolved_conditions += usize::from(second == "can-i");
        let has_own_credentials = self.has_own_config
            || kubeconfig.is_some()
            || ["server", "token", "as", "context"].iter().any(|flag| arguments.flag(flag).is_some());
        let passes_own_token = arguments.value("token") == Some(api_server::ACCOUNT_TOKEN)
            && arguments.value("server").and_then(api_server::path_on_api_server).is_some()
            && arguments.flag("as").is_none();
        let uses_account = !has_own_credentials || passes_own_token;
        if let Some(mistake) = mistakes::joined_command(&arguments) {
            return self.never_runs(at, mistake, context);
        }
        if let Some(mistake) = mistakes::of_command_line(&arguments) {
            return self.refuse(at, mistake, context);
        }
        let files = |path: &str| {
            let in_folder = || self.manifests_in(path, arguments.is_on("recursive"));
            let content =
                if path == "-" { Some((*context.input).clone()) } else { self.file(path).or_else(in_folder) }?;
            Some(self.listed_in(&content).map_or(Manifests::Text(content.text), Manifests::Listed))
        };
        let reading = requests::read(&arguments, self.setup.types, &files);
        self.charge(arguments.flag("filename").map_or(0, |_| context.input.text.len() * 4));
        if let Some(flag) = arguments.flag("request-timeout")
            && arguments.has_duration("request-timeout")
            && flag.value.is_some_and(|time| !time.contains(UNKNOWN))
            && !has_own_credentials
            && !matches!(reading, Reading::Free)
        {
            self.trace.request_timeouts.push(words[flag.words.clone()].iter().map(|word| word.at.clone()).collect());
        }
        if has_own_credentials {
            self.trace.with_other_credentials.push(at.clone());
        }
        let is_discovery = matches!(reading, Reading::Discovery);
        let requests = match reading {
            Reading::Requests(requests) => requests,
            // The input says nothing about permissions in another cluster.
            Reading::Unknown(_) if is_remote => Vec::new(),
            Reading::Unknown(reason) => {
                self.note_program(
                    "kubectl",
                    at,
                    if context.is_condition { FailureEffect::Handled } else { self.failure_effect(context) },
                );
                return self.give_up(at, format!("this kubectl call cannot be followed: {reason}"));
            }
            // A word that is known only at run time may be a flag that chooses the objects.
            Reading::Incomplete if arguments.operands.is_empty() || texts.iter().any(|word| word.contains(UNKNOWN)) => {
                return self.give_up(at, NAMES_NO_OBJECTS);
            }
            Reading::Incomplete => {
                let help = "name them, or leave the command out where a template's list is empty";
                return self.refuse(at, Mistake::new(NAMES_NO_OBJECTS, help), context);
            }
            Reading::Discovery | Reading::Free => {
                self.has_probed |= matches!(reading, Reading::Discovery);
                Vec::new()
            }
        };
        if let Some(mistake) = requests.iter().find_map(|request| mistakes::of_request(&arguments, request)) {
            self.note_mistake(at, mistake, context);
        }
        if !uses_account && !is_remote && !requests.is_empty() {
            self.trace
                .unfollowed
                .push((at.clone(), "this kubectl call has credentials of its own, whose rights are not known".into()));
        }
        let positions = self.trace.calls.len()..self.trace.calls.len() + requests.len();
        let lists_types = is_discovery && matches!(arguments.subcommand(), "api-resources" | "api-versions");
        self.succeeds_if(match lists_types {
            true => Predicate::always(),
            false if matches!(arguments.subcommand(), "version" | "cluster-info") => Predicate::always(),
            false if requests.is_empty() => Predicate::Other,
            false => Predicate::Succeeded(positions.collect()),
        });
        let mut printed = Value::new("", at.clone());
        let (words, preconditions): (Rc<[_]>, Rc<[_]>) = (words.into(), self.current_preconditions().into());
        for request in requests {
            self.has_probed |= request.action == Action::Get && request.of.kind == "CustomResourceDefinition";
            if request.action == Action::Get {
                let is_typed = arguments.value("output") == Some("name");
                printed.text +=
                    &if is_typed { format!("{}/{UNKNOWN}\n", request.of.qualified()) } else { format!("{UNKNOWN}\n") };
                printed.listings.push(self.trace.calls.len());
            }
            let call = self.call_for(request, &arguments, &words, at, context);
            self.add_call(Call { uses_account, preconditions: preconditions.clone(), ..call });
        }
        if arguments
            .value("output")
            .is_some_and(|format| format.contains("?(") || format.contains("{{if") || format.contains("{{ if"))
        {
            printed.filter = ListingFilter::Other;
        }
        if printed.text.is_empty() {
            let group = arguments.value("api-group").map(str::to_owned);
            let evidence = lists_types.then(|| Evidence::ServedTypes(group.into_iter().collect()).into());
            printed = Value { evidence, ..printed.with_unknown_text() };
        }
        self.output.push(&printed);
        UNDECIDED
    }

    /// Records a command that cannot work, and that therefore makes no call.
    pub fn refuse(&mut self, at: &Place<'t>, mistake: Mistake, context: &StatementContext<'t>) -> Flow {
        self.note_mistake(at, mistake, context);
        self.output.push(&Value::unknown(at.clone()));
        UNDECIDED
    }

    /// Records a command that is only text to another, which may well succeed.
    pub fn never_runs(&mut self, at: &Place<'t>, mistake: Mistake, context: &StatementContext<'t>) -> Flow {
        self.refuse(at, mistake, &context.tested(FailureEffect::Handled, false))
    }

    pub fn note_mistake(&mut self, at: &Place<'t>, mistake: Mistake, context: &StatementContext<'t>) {
        let mistake = Mistake { is_sure: mistake.is_sure && !context.is_optional, ..mistake };
        self.trace.bad_calls.push(BadCall { at: at.clone(), mistake, on_failure: self.failure_effect(context) });
    }

    pub fn add_call(&mut self, call: Call<'t>) {
        self.trace.calls.push(call);
        self.charge(CALL_BYTES);
    }

    /// The types and namespaces of the objects in `content`, if `content` is nothing but the output of `kubectl get`.
    fn listed_in(&self, content: &Value<'t>) -> Option<Vec<(Type, Option<String>)>> {
        let listings = content.listings.iter().filter_map(|position| self.trace.calls.get(*position));
        let mut listed = Vec::new();
        for listing in listings.filter(|listing| listing.prints_objects) {
            let namespace = match &listing.reach {
                Reach::Namespace(namespace) => Some(namespace.clone()),
                Reach::UnknownNamespace => Some(UNKNOWN.to_string()),
                Reach::AllNamespaces => Some(String::new()),
                Reach::Cluster => None,
            };
            let entry = (listing.request.of.clone(), namespace);
            if !listed.contains(&entry) {
                listed.push(entry);
            }
        }
        (!listed.is_empty() && content.text.chars().all(|c| c == UNKNOWN || c.is_whitespace())).then_some(listed)
    }

    /// Builds the call for one request. For a client other than kubectl, `arguments` holds the equivalent kubectl
    /// flags.
    pub fn call_for(
        &self,
        request: Request,
        arguments: &Arguments<'_>,
        words: &Rc<[Value<'t>]>,
        at: &Place<'t>,
        context: &StatementContext<'t>,
    ) -> Call<'t> {
        let name = request.name.as_ref().map(|(name, position)| match position {
            Some(position) => words[*position].with_text(name),
            None if name.contains(UNKNOWN) => {
                let file = arguments.value("filename").and_then(|path| self.file(path));
                Value { at: at.clone(), ..file.as_ref().unwrap_or(&context.input).with_text(name) }
            }
            None => Value::new(name, at.clone()),
        });
        let reach = match request.namespace.as_deref().or(arguments.value("namespace")) {
            _ if !request.of.namespaced => Reach::Cluster,
            Some("") => Reach::AllNamespaces,
            _ if arguments.is_on("all-namespaces") => Reach::AllNamespaces,
            Some(namespace) if namespace.contains(UNKNOWN) => Reach::UnknownNamespace,
            namespace => Reach::Namespace(namespace.unwrap_or(self.setup.namespace).to_owned()),
        };
        let has_timeout = match request.action {
            // `kubectl wait` gives up after 30 s by default. A negative timeout means a week.
            Action::Wait { .. } => !arguments.value("timeout").is_some_and(|time| time.starts_with('-')),
            _ => arguments.has_duration("timeout"),
        };
        let is_read_in_condition = request.action.changes_nothing() && context.is_condition;
        let is_only_logged =
            matches!(request.action, Action::Get | Action::Logs) && !context.is_captured && !context.is_condition;
        let is_handled = is_read_in_condition || (is_only_logged && context.fails_anyway);
        Call {
            name,
            last_word: words.last().filter(|_| arguments.can_take_a_flag).map(|word| word.at.clone()),
            on_failure: if is_handled { FailureEffect::Handled } else { self.failure_effect(context) },
            prints_objects: (arguments.value("output"))
                .is_some_and(|format| matches!(format, "json" | "yaml") || format.contains("{.kind}")),
            ignores_not_found: arguments.is_on("ignore-not-found"),
            is_bounded: has_timeout || context.is_bounded,
            timeout: arguments
                .value("timeout")
                .or(matches!(request.action, Action::Wait { .. }).then_some("30s"))
                .and_then(|time| time.parse().ok()),
            is_only_logged,
            is_background: context.is_background,
            // A script that looks for "not found" in kubectl's output handles missing objects itself.
            is_guarded: context.is_guarded
                || (context.is_captured && context.script.error_handling.looks_for_not_found),
            is_optional: context.is_optional,
            follows_probe: self.has_probed,
            words: words.clone(),
            ..Call::new(request, reach, at.clone())
        }
    }
}
