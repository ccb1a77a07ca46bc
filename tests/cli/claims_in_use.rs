//! A `preDelete` step on claims that the release's own workloads use.

use crate::{render, support::assert_has};

const CLAIMS: &str = "apiVersion: v1, kind: PersistentVolumeClaim";
const ADVICE: &str = "move it to postDelete";
const VOLUMES: &str = "{volumes: [{name: a, persistentVolumeClaim: {claimName: files}}]}";
const CLAIM: &str = "---\napiVersion: v1\nkind: PersistentVolumeClaim\n\
                     metadata: {name: files, labels: {app: demo}}\nspec: {storageClassName: fast}\n";
const STATEFUL_SET: &str = "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: demo-db, labels: {tier: db}}\n\
                            spec:\n  replicas: 2\n  selector: {matchLabels: {app: demo}}\n  \
                            volumeClaimTemplates: [{metadata: {name: data, labels: {disk: big}}}]\n";

fn workload(api_version: &str, kind: &str, spec: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: web}}\nspec: {spec}\n")
}

fn deployment() -> String {
    workload("apps/v1", "Deployment", &format!("{{replicas: 0, template: {{spec: {VOLUMES}}}}}"))
}

#[track_caller]
fn is_refused(steps: &str, input: &str) -> bool {
    let ran = render(&format!("preDelete:\n{steps}"), input);
    assert_eq!(ran.code == 2, ran.stderr.contains(ADVICE), "{}", ran.stderr);
    ran.code == 2
}

fn delete(target: &str) -> String {
    format!("- delete: {{{CLAIMS}, {target}}}\n")
}

#[test]
fn each_kind_of_workload_uses_its_claims() {
    let cron_job = format!("{{jobTemplate: {{spec: {{template: {{spec: {VOLUMES}}}}}}}}}");
    for user in [deployment(), workload("v1", "Pod", VOLUMES), workload("batch/v1", "CronJob", &cron_job)] {
        let refusal = render(&format!("preDelete:\n{}", delete("fromInput: true")), user + CLAIM).exits(2).stderr;
        assert_has(&refusal, &["teardown.yaml:8: ", "\"web\" still uses the claim \"files\"", ADVICE]);
    }
    let test_pod = workload("v1", "Pod", VOLUMES).replace("web", "web, annotations: {helm.sh/hook: test}");
    assert!(!is_refused(&delete("fromInput: true"), &(test_pod + CLAIM)));
}

#[test]
fn only_a_step_that_selects_the_claim_is_refused() {
    let input = deployment() + CLAIM;
    for (target, expected) in [
        ("names: [files]", true),
        ("all: true", true),
        ("selector: {app: $(release)}", true),
        ("all: true, where: {spec.storageClassName: fast}", true),
        ("all: true, where: {spec.storageClassName: slow}", false),
        ("all: true, where: {status.phase: Lost}", false),
        ("all: true, fieldSelector: 'metadata.name!=files'", false),
        ("selector: {app: other}", false),
        ("annotations: {a: b}", false),
        ("names: [files], namespace: ops", false),
        ("names: [files], includeInUse: true", false),
        ("names: [files], cluster: {secret: a}", false),
    ] {
        assert_eq!(is_refused(&delete(target), &input), expected, "{target}");
    }
    let kept = input.replace("name: files,", "name: files, annotations: {helm.sh/resource-policy: keep},");
    assert!(!is_refused(&delete("all: true"), &kept));
    assert!(is_refused(&delete("all: true, includeKept: true"), &kept));
    render(&format!("postDelete:\n{}", delete("all: true")), &input).exits(0);
}

#[test]
fn a_stateful_set_uses_the_claims_of_its_templates() {
    for (target, expected) in [
        ("selector: {app: $(release), disk: big}", true),
        ("names: [data-demo-db-1]", true),
        (r"namePattern: '^(data|logs)-$(release)-[a-z]{2,3}-\d+$'", true),
        ("namePattern: 'data-$(release)-[0-9]+'", false),
        ("namePattern: 'data-$(release)'", false),
        ("selector: {tier: db}", false),
    ] {
        assert_eq!(is_refused(&delete(target), STATEFUL_SET), expected, "{target}");
    }
}

#[test]
fn a_data_volume_is_used_through_its_claim() {
    let volume = CLAIM.replace("v1\nkind: PersistentVolumeClaim", "cdi.kubevirt.io/v1beta1\nkind: DataVolume");
    assert!(is_refused("- deleteDataVolumes: {selector: {app: demo}}", &(deployment() + &volume)));
    assert!(!is_refused("- deleteDataVolumes: {all: true}", &(deployment() + CLAIM)));
}

#[test]
fn only_an_earlier_delete_of_the_workload_frees_the_claim() {
    let (claims, sets) = (delete("selector: {app: demo}"), "apiVersion: apps/v1, kind: StatefulSet");
    let delete_set = format!("- delete: {{{sets}, selector: {{tier: db}}}}\n");
    assert!(!is_refused(&format!("{delete_set}{claims}"), STATEFUL_SET));
    assert!(is_refused(&format!("{claims}{delete_set}"), STATEFUL_SET));
    assert!(is_refused(&format!("- delete: {{{sets}, names: [other]}}\n{claims}"), STATEFUL_SET));
    assert!(is_refused(&format!("- scale: {{{sets}, all: true, replicas: 0}}\n{claims}"), STATEFUL_SET));
}

#[cfg(feature = "tool-tests")]
#[test]
fn a_chart_is_rendered_with_the_step_turned_on() {
    use crate::support::{Folder, Run, teardown};
    let set =
        STATEFUL_SET.replace("demo-db", "'{{ include \"shop.fullname\" . }}'").replace("demo", "'{{ .Release.Name }}'");
    let folder = Folder::new();
    folder.chart("shop", &format!("{{{{ if .Values.server }}}}\n{set}{{{{ end }}}}\n"));
    folder.write("shop/values.yaml", "server: true\npurge: false\ndisk: big\n");
    let chart = |steps: &str| {
        folder.write("shop/teardown.yaml", teardown(&format!("preDelete:\n{steps}"))).cli("chart shop").run()
    };
    for target in ["namePattern: 'data-$(fullname)-[0-9]+'", "selector: {disk: $(values.disk)}, when: $(values.purge)"]
    {
        assert_has(&chart(&delete(target)).exits(2).stderr, &["shop/teardown.yaml:8: ", "StatefulSet", ADVICE]);
    }
    assert_has(&folder.cli("lint shop").run().exits(2).stdout, &["bad-config", ADVICE]);
    chart(&delete("selector: {app: $(release)}, unless: $(values.server)")).exits(0);
    chart(&delete("fromInput: true")).exits(0);
    let delete_set = "- delete: {apiVersion: apps/v1, kind: StatefulSet, fromInput: true}\n";
    chart(&format!("{delete_set}{}", delete("selector: {app: $(release)}"))).exits(0);
}
