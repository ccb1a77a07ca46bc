//! What the rules need to know of a script besides its calls: its programs, its sleeps and its unset variables.

use kube::Duration;

use crate::{
    Place, Value,
    ast::{PartKind, Word},
    walker::{StatementContext, Walker},
};

impl<'t> Walker<'_, 't> {
    /// Records that the image must have `program`, unless the script or a volume may have installed the program.
    pub fn note_required_program(&mut self, program: &Value<'t>, context: &StatementContext<'t>) {
        let (folder, name) = program.text.rsplit_once('/').unwrap_or(("", &program.text));
        if !matches!(name, "bash" | "curl" | "kubectl") || !matches!(folder, "" | "/bin" | "/usr/bin") {
            return;
        }
        let mut mounts = self.setup.container.get("volumeMounts").items().map(|mount| mount.get("mountPath").str());
        let may_be_installed = self.has_run_a_program
            || self.state.get("PATH").is_some()
            || mounts.any(|path| path.split('/').any(|part| part == "bin"));
        let has_fallback = name == "curl" && context.script.text.contains("wget ");
        if !may_be_installed && !has_fallback {
            self.trace.required_programs.push((self.setup.container, name.to_owned(), program.at.clone()));
        }
    }

    pub fn note_sleep(&mut self, time: &str, at: &Place<'t>, context: &StatementContext<'t>) {
        let seconds = match time {
            "infinity" | "inf" => Some(u64::MAX),
            _ => time.parse().ok().or_else(|| Some(time.parse::<Duration>().ok()?.seconds)),
        };
        let is_sidecar = self.setup.container.get("restartPolicy").exists();
        let is_sure = !context.is_background && !context.is_bounded && self.is_always_reached();
        if let Some(seconds) = seconds.filter(|_| is_sure && !is_sidecar) {
            self.trace.sleeps.push((at.clone(), seconds));
        }
    }

    /// Records the variables that choose a kubectl command's objects, and that neither the script nor the pod sets.
    pub fn note_unset_variables(&mut self, words: &[Word], context: &StatementContext<'t>) {
        for (before, word) in words.iter().zip(&words[1..]) {
            // A bare word such as `$FLAGS` may be meant to be empty.
            let is_bare = matches!(&word.parts[..], [only] if !only.is_quoted);
            if is_bare && !matches!(before.literal(), Some("-n" | "--namespace" | "-l" | "--selector")) {
                continue;
            }
            for part in &word.parts {
                if let PartKind::Variable { name, operation: None, .. } = &part.piece
                    && self.is_never_set(name, context)
                {
                    self.trace.unset_variables.push((
                        self.setup.container,
                        name.clone(),
                        context.script.place(&word.span),
                    ));
                }
            }
        }
    }

    /// Whether nothing but the image could set this variable.
    fn is_never_set(&self, name: &str, context: &StatementContext<'t>) -> bool {
        const FROM_SHELL: &[&str] = &[
            "EPOCHSECONDS",
            "EUID",
            "HOME",
            "HOSTNAME",
            "LINENO",
            "OPTARG",
            "PATH",
            "PPID",
            "PWD",
            "RANDOM",
            "REPLY",
            "SECONDS",
            "SHELL",
            "UID",
            "USER",
        ];
        let is_from_elsewhere = FROM_SHELL.contains(&name)
            || name.starts_with("BASH")
            || name.contains("_SERVICE_")
            || name.contains("_PORT");
        let text = &context.script.text;
        let sets_any = || ["eval ", "export $", "export \"$", "<("].iter().any(|start| text.contains(start));
        // Any other mention may set it in a way that is not followed.
        let is_only_read = || {
            text.match_indices(name).all(|(start, _)| {
                (text[..start].ends_with('$') || text[..start].ends_with("${"))
                    && !text[start + name.len()..].starts_with([':', '='])
            })
        };
        name.starts_with(char::is_alphabetic)
            && !is_from_elsewhere
            && !self.setup.has_unknown_environment
            && self.state.get(name).is_none()
            && is_only_read()
            && !sets_any()
    }
}
