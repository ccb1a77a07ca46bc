//! Sleeps and waits that outlast the Job's deadline.

use script::{FailureEffect, call::Call};

use crate::{Finding, Severity, model::HookRun};

pub fn check<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    let deadline = run.deadline().and_then(|seconds| u64::try_from(seconds).ok()).filter(|seconds| *seconds > 0);
    if let Some((at, _)) = run.trace.sleeps.iter().find(|(_, seconds)| *seconds >= deadline.unwrap_or(u64::MAX)) {
        let message = format!("uninstall will fail: {} sleeps for longer than it may run", run.job.title());
        let finding = Finding::new(Severity::Error, &run.job, message).at(at.clone(), "sleeps here");
        return Some(finding.help("shorten the sleep, or remove it"));
    }
    let deadline = deadline.filter(|_| run.plan.is_none())?;
    let calls = &run.trace.calls;
    let ends_too_late = |(position, call): &(usize, &Call<'t>)| {
        let is_fallback = |next: &Call<'t>| next.preconditions.iter().any(|own| !own.is_fatal && !own.expected.holds);
        let goes_on = call.on_failure != FailureEffect::Fails || calls.get(position + 1).is_some_and(is_fallback);
        goes_on && call.waits() && call.timeout.is_some_and(|own| own.seconds >= deadline)
    };
    let (_, call) = calls.iter().enumerate().find(ends_too_late)?;
    let message =
        format!("the script is to go on after this timeout, but the deadline fails the {} first", run.job.kind);
    let finding = Finding::new(Severity::Warning, &run.job, message).at(call.at.clone(), "waits here");
    Some(finding.help(format!("give it a --timeout well below activeDeadlineSeconds, which is {deadline}")))
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn sleeps() {
        for text in ["sleep infinity", "sleep 240", "set -e\nkubectl get cm\nsleep 10m"] {
            script(text).finds("deadlock:error");
        }
        for text in ["sleep 200", "sleep 600 &", "timeout 5 sleep 600", "kubectl get cm a || sleep 600"] {
            script(text).finds("");
        }
        script("sleep 600").with("  activeDeadlineSeconds: 240\n", "").finds("");
    }

    #[test]
    fn a_timeout_that_the_deadline_comes_before() {
        let case = |timeout: &str| {
            script(&format!("kubectl delete cm -l a=b --timeout={timeout} || kubectl delete cm -l a=b --wait=false"))
        };
        case("4m").finds("deadlock:warning");
        case("3m").finds("");
    }
}
