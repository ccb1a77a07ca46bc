//! Builds the model: follows each delete hook's scripts, and checks their calls against the hook's roles.

use kube::{Object, helm::Event};

use crate::{
    Settings, container,
    model::{Dependency, HookRun, Model},
    planned_calls,
    pod::Pod,
    rbac, timeline,
};

impl<'a, 't> Model<'a, 't> {
    pub fn new(objects: &[Object<'t>], settings: Settings<'a>) -> Self {
        let mut model = Self::without_runs(objects, settings);
        let candidates =
            (0..model.objects.len()).flat_map(|job_position| Event::BOTH.map(|event| (job_position, event)));
        let mut rules = rbac::RoleRulesCache::new();
        model.runs =
            candidates.filter_map(|(job_position, event)| model.hook_run(job_position, event, &mut rules)).collect();
        model.run_order = model.sorted_runs();
        for (turn, position) in model.run_order.iter().enumerate() {
            model.runs[*position].turn = turn;
        }
        model
    }

    /// `None` unless the object has a pod, and is a hook at `event`.
    fn hook_run(&self, job_position: usize, event: Event, rules: &mut rbac::RoleRulesCache<'t>) -> Option<HookRun<'t>> {
        let job = &self.objects[job_position];
        let pod = job.runs_at(event).then(|| Pod::of(job))??;
        let namespace = self.namespace_of(job).to_owned();
        let references =
            pod.references().into_iter().filter(|it| (it.kind, it.name.str()) != ("ServiceAccount", "default"));
        let dependencies = references.map(|it| Dependency {
            found: self.best_definition(it.kind, it.name.str(), &namespace, job, event),
            kind: it.kind,
            name: it.name,
        });
        let planned = planned_calls::plan_of(&pod, &self.types);
        let mut trace = match &planned {
            Some((plan, container)) => planned_calls::trace(plan, *container, job.name, &namespace),
            None => container::follow(self, job, &pod, &namespace, false),
        };
        if !job.is_job_or_pod() {
            trace.ignore_exit_code();
        }
        let mut run = HookRun {
            job_position,
            job: job.object,
            event,
            turn: 0,
            is_first_run: event == Event::PreDelete || !job.runs_at(Event::PreDelete),
            dependencies: dependencies.collect(),
            grants: rbac::grants(self, pod.account(), &namespace, job, event, rules),
            plan: planned.map(|(plan, _)| plan),
            trace,
            denials: Vec::new(),
            pod,
            namespace,
        };
        run.denials = rbac::denials(self, &run);
        Some(run)
    }

    /// The positions of the runs, in the order in which Helm starts them.
    fn sorted_runs(&self) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..self.runs.len()).collect();
        positions.sort_by(|a, b| {
            let (a, b) = (&self.runs[*a], &self.runs[*b]);
            a.event
                .cmp(&b.event)
                .then_with(|| timeline::order(&self.objects[a.job_position], &self.objects[b.job_position]))
        });
        positions
    }
}
