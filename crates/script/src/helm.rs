//! A helm command in a script, as API calls on the Secrets or ConfigMaps that store releases.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/storage/driver/secrets.go>.

use std::rc::Rc;

use kube::kubectl::{UNKNOWN, arguments::Arguments, requests::Request, verbs::Action};

use crate::{
    FailureEffect, Place, Value,
    call::Call,
    walker::{Flow, StatementContext, UNDECIDED, Walker},
};

/// The flags of helm that take a value, apart from those that kubectl also has.
const WITH_VALUE: [&str; 8] =
    ["--cascade", "--description", "--filter", "--max", "--revision", "--burst-limit", "--qps", "--kube-context"];

impl<'t> Walker<'_, 't> {
    pub fn helm(&mut self, words: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        let is_value = |index: usize| index > 0 && WITH_VALUE.contains(&words[index - 1].text.as_str());
        let texts: Vec<&str> = words
            .iter()
            .enumerate()
            .filter(|(index, _)| !is_value(*index))
            .map(|(_, word)| word.text.as_str())
            .collect();
        let arguments = Arguments::parse(&texts);
        let variable = |name: &str| Some(self.state.get(name)?.first()?.text.clone()).filter(|text| !text.is_empty());
        let storage = match variable("HELM_DRIVER").as_deref() {
            None | Some("secret" | "secrets") => Some("Secret"),
            Some("configmap" | "configmaps") => Some("ConfigMap"),
            Some(_) => None,
        };
        let uses_account = !self.has_own_config
            && ["KUBECONFIG", "HELM_KUBETOKEN", "HELM_KUBEAPISERVER"].iter().all(|name| variable(name).is_none())
            && !arguments.flags.iter().any(|flag| flag.name.starts_with("kube"));
        let (action, kind) = match (arguments.subcommand(), storage.filter(|_| uses_account)) {
            ("version" | "env" | "repo" | "template" | "show" | "help", _) => {
                self.output.push(&Value::unknown(at.clone()));
                return UNDECIDED;
            }
            ("uninstall" | "delete" | "del" | "un", Some(kind)) if !arguments.is_on("dry-run") => {
                (Action::Uninstall { keeps_history: arguments.is_on("keep-history") }, kind)
            }
            ("list" | "ls" | "status" | "history" | "hist" | "get", Some(kind)) => (Action::Get, kind),
            _ => {
                self.note_program(
                    "helm",
                    at,
                    if context.is_condition { FailureEffect::Handled } else { self.failure_effect(context) },
                );
                return self.give_up(at, "what this `helm` command asks of the cluster is not known");
            }
        };
        let releases: Vec<&str> = arguments.operands.iter().skip(1).map(|(_, name)| *name).collect();
        let request = Request {
            namespace: variable("HELM_NAMESPACE").filter(|_| arguments.flag("namespace").is_none()),
            labels: Some(match action {
                Action::Uninstall { .. } => format!("owner=helm,name in ({})", releases.join(",")),
                _ => "owner=helm".to_owned(),
            }),
            ..Request::new(action, self.setup.types.of("", kind))
        };
        let call = self.call_for(request, &arguments, &Rc::from(words), at, context);
        // A release name that is known only at run time probably comes from `helm list`, so the release exists.
        let is_guarded = call.is_guarded || releases.iter().any(|name| name.contains(UNKNOWN));
        self.add_call(Call { client: "helm", is_guarded, preconditions: self.current_preconditions().into(), ..call });
        self.output.push(&Value::unknown(at.clone()));
        UNDECIDED
    }
}
