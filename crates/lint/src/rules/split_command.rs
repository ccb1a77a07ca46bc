use crate::{Finding, Fix, Rule, Safety, Severity, edits, fixes, model::Model};

pub static RULE: Rule = Rule {
    name: "split-command",
    severity: Severity::Error,
    summary: "One command that is broken over lines.",
    explanation: "\
        A `|` block keeps its line breaks, so each line is a command of its own: kubectl runs without its arguments,
        and the arguments run as programs. A space after a backslash does the same. So does `[sh, -c, kubectl,
        delete, ...]`, where only the first word is the script. The other rules judge the command as it was meant.

        The unsafe fix ends each line with a backslash.",
    faulty: "kubectl delete configmap state\n  --ignore-not-found",
    fixed: "kubectl delete configmap state \\\n  --ignore-not-found",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let splits = model.runs.iter().flat_map(|run| run.trace.splits.iter().map(move |split| (run, split)));
    let finding = |(run, (head, gaps)): (&crate::model::HookRun<'t>, &(script::Place<'t>, Vec<script::Place<'t>>))| {
        let finding =
            Finding::new(Severity::Error, &run.job, "the teardown cannot work: one command is broken into several");
        let help = if gaps.is_empty() {
            "give the whole command as one word after -c"
        } else {
            "end each of its lines but the last with a backslash"
        };
        let fix = Fix::new(
            Safety::Unsafe,
            "join its lines with backslashes",
            gaps.iter().map(|gap| edits::replace_text(gap, " \\").filter(|_| !gap.text().contains('#'))),
        );
        finding
            .at(head.clone(), "the shell ends the command here")
            .help(help)
            .fix(fixes::if_only_at_uninstall(model, run, fix))
    };
    splits.map(finding).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    const ERROR: &str = "split-command:error";

    #[test]
    fn broken_commands_are_joined() {
        script("kubectl\ndelete\nconfigmap\nstate\n--ignore-not-found")
            .finds(ERROR)
            .fixes_to(Unsafe, "state \\\n")
            .finds("");
        script("kubectl delete cm a\n  b\n  --ignore-not-found").finds(ERROR).fixes_to(Unsafe, "a \\\n").finds("");
        script("kubectl delete cm a \\ \n  --ignore-not-found").fixes_to(Unsafe, "a \\").finds("");
        script("kubectl delete cm a  # why\n  --ignore-not-found").finds(ERROR).has_no_fix();
        let quoted = hook().container(r#"command: [sh, -c, "kubectl delete cm a\n--ignore-not-found"]"#);
        quoted.finds(ERROR).fixes_to(Unsafe, r"a \\\n--").finds("");
        hook().container("command: [sh, -c, kubectl, delete, cm, a, --ignore-not-found]").finds(ERROR).has_no_fix();
    }

    #[test]
    fn the_joined_command_is_judged_too() {
        script("kubectl delete\nsecret a --ignore-not-found").finds("rbac-missing:error split-command:error");
    }

    #[test]
    fn whole_commands_stay_apart() {
        script("set -e\nkubectl delete cm a \\\n  --ignore-not-found\necho done").finds("");
        script("set -e\nkubectl get cm\ncleaner").finds("not-analysed:info");
    }
}
