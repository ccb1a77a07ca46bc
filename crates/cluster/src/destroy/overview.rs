//! The plan, as the user sees it before confirming.

use std::collections::BTreeSet;

use kube::helm::Event;
use lint::report;

use super::plan::DestroyPlan;
use crate::{
    events::{DeletionPhase, HookPhase, Overview},
    hooks,
};

pub fn of<'a>(plan: &'a DestroyPlan<'_, '_>) -> Overview<'a> {
    let (last, deleted) = plan.objects.going().partition(|key| plan.deletes_last(key));
    let deletion = if plan.command.is_empty() {
        let absent = plan.objects.all().count() - plan.objects.live.len();
        DeletionPhase::OneByOne {
            deleted,
            collateral: &plan.objects.collateral,
            kept: plan.objects.spared().collect(),
            absent,
        }
    } else if plan.has_passed_command() {
        DeletionPhase::CommandAlreadyPassed
    } else {
        DeletionPhase::ByCommand(plan.command)
    };
    Overview {
        leftovers: plan.leftovers.all().collect(),
        pre_delete: hook_phase(plan, Event::PreDelete),
        deletion,
        post_delete: hook_phase(plan, Event::PostDelete),
        last,
    }
}

fn hook_phase<'a>(plan: &'a DestroyPlan<'_, '_>, event: Event) -> HookPhase<'a> {
    let hooks = hooks::in_order(plan.model, event);
    match &plan.reason {
        Some(reason) if !plan.events.contains(&event) && !hooks.is_empty() => HookPhase::Skipped { reason },
        _ => {
            let namespaces: BTreeSet<&str> =
                hooks.iter().filter(|hook| hook.is_job_or_pod()).filter_map(|hook| hook.namespace).collect();
            HookPhase::Runs {
                description: report::plan::hooks(plan.model, event, true),
                namespaces: Vec::from_iter(namespaces),
            }
        }
    }
}
