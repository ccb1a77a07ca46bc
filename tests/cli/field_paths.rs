//! The paths of `where` and `merge`, against the type's schema.

use crate::{
    render,
    support::{Ran, assert_has},
};

const WIDGETS: &str = "apiVersion: example.com/v1, kind: Widget, all: true";
const SERVICES: &str = "apiVersion: v1, kind: Service, all: true";
const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v2
    schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, properties: {phase: {type: string}}}}}}
  - name: v1
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata: {type: object}
          status: {type: object, properties: {phase: {type: string}}}
          spec:
            type: object
            properties:
              paused: {type: boolean}
              port: {x-kubernetes-int-or-string: true}
              parts: {type: array, items: {type: object, properties: {size: {type: integer}}}}
              pools: {type: object, additionalProperties: {type: object, properties: {size: {type: integer}}}}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
              anything: {x-kubernetes-preserve-unknown-fields: true}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
";

fn patch(keys: &str, input: &str) -> Ran {
    let merge = if keys.contains("merge:") { "" } else { ", merge: {metadata: {labels: {a: b}}}" };
    render(&format!("preDelete:\n- patch: {{{keys}{merge}}}"), input)
}

#[test]
fn a_path_that_the_crd_lacks_is_an_error() {
    for (keys, message) in [
        ("where: {spec.pasued: a}", "Widget has no field `spec.pasued`; did you mean `paused`?"),
        ("where: {spec.zzz: a}", "expected one of: paused, port, "),
        ("where: {spec.parts.size: a}", "`spec.parts` is a list"),
        ("where: {'spec.parts[0].sise': a}", "`spec.parts[0].sise`; did you mean `size`?"),
        ("where: {spec.pools.a.sise: a}", "did you mean `size`?"),
        ("where: {spec.port.number: a}", "`spec.port` is a single value"),
        ("where: {spec.template.metadata.nmae: a}", "did you mean `name`?"),
        ("merge: {spec: {pasued: null}}", "did you mean `paused`?"),
        ("merge: {spec: {parts: [{size: 1}, {sise: 1}]}}", "`spec.parts[1].sise`"),
        ("merge: {spec: {parts: {size: 1}}}", "is a list"),
        ("merge: {spec: {pools: {$(release): {sise: 1}}}}", "did you mean `size`?"),
        ("merge: {status: {phase: a}}", "ignores a patch of a Widget's `status`"),
    ] {
        assert_has(&patch(&format!("{WIDGETS}, {keys}"), CRD).exits(2).stderr, &["teardown.yaml:8: ", message]);
    }
}

#[test]
fn what_the_crd_allows_passes() {
    for keys in [
        "where: {spec.paused: a, 'spec.parts[1].size': a, spec.pools.a.size: a, status.phase: a}",
        r"where: {spec.values.a.b: a, 'spec.anything[0].a': a, metadata.labels.a\.b/c: a, spec.template.spec.a: a}",
        "merge: {spec: {paused: null, parts: [], pools: {a: null}, values: {a: [{b: c}]}}, metadata: {finalizers: []}}",
    ] {
        assert_eq!(patch(&format!("{WIDGETS}, {keys}"), CRD).exits(0).stderr, "");
    }
}

#[test]
fn the_schema_is_that_of_the_steps_version_and_cluster() {
    let in_v2 = |keys: &str| patch(&format!("{}, {keys}", WIDGETS.replace("v1", "v2")), CRD);
    assert_has(&in_v2("where: {spec.paused: a}").exits(2).stderr, &["no field `spec`"]);
    assert_eq!(in_v2("merge: {status: {phase: a}}").exits(0).stderr, "");
    patch(&format!("{WIDGETS}, where: {{spec.other: a}}, cluster: {{secret: a}}"), CRD).exits(0);
}

#[test]
fn without_a_schema_only_metadata_is_known() {
    assert_eq!(patch(&format!("{WIDGETS}, where: {{spec.pasued: a}}"), "").exits(0).stderr, "");
    assert_has(
        &patch(&format!("{WIDGETS}, merge: {{metadata: {{lables: {{a: b}}}}}}"), "").exits(2).stderr,
        &["`labels`?"],
    );
    assert_has(
        &patch(&format!("{WIDGETS}, merge: {{status: {{a: b}}}}"), "").exits(0).stderr,
        &["warning: ", "`status`"],
    );
}

#[test]
fn a_built_in_kind_may_have_gained_a_field_but_not_a_misspelt_one() {
    let service = |keys: &str| patch(&format!("{SERVICES}, {keys}"), "");
    assert_eq!(service("where: {spec.type: a, 'spec.ports[0].port': 1, spec.selector.app: a}").exits(0).stderr, "");
    assert_has(&service("where: {spec.tpye: a}").exits(2).stderr, &["did you mean `type`?"]);
    assert_has(&service("where: {spec.clusterIp: a}").exits(2).stderr, &["did you mean `clusterIP`?"]);
    assert_has(&service("where: {type: a}").exits(2).stderr, &["Service has no field `type`"]);
    assert_has(&service("merge: {status: {conditions: []}}").exits(2).stderr, &["ignores a patch"]);
    assert_has(&service("merge: {spec: {brandNew: {a: b}}}").exits(0).stderr, &["warning: ", "a newer Kubernetes"]);
}

#[cfg(feature = "tool-tests")]
#[test]
fn a_charts_crds_count_wherever_they_are() {
    use crate::support::{Folder, Run, teardown};
    for (path, template) in [
        ("templates/crd.yaml", ""),
        ("charts/operator/templates/crd.yaml", ""),
        ("charts/operator/crds/crd.yaml", ""),
        ("crds/crd.yaml", "{{ required \"a value\" .Values.a }}"),
    ] {
        let folder = Folder::new();
        folder.chart("shop", template).chart("shop/charts/operator", "").write(&format!("shop/{path}"), CRD);
        let chart = |merge: &str| {
            let step =
                format!("preDelete:\n- patch: {{{WIDGETS}, resource: widgets, clusterScoped: false, merge: {merge}}}");
            folder.write("shop/teardown.yaml", teardown(&step)).cli("chart shop").run()
        };
        assert_has(&chart("{spec: {pasued: true}}").exits(2).stderr, &["shop/teardown.yaml:8: ", "`paused`?"]);
        chart("{spec: {$(release): true}}").exits(0);
    }
}

#[test]
fn a_path_of_where_must_end_at_a_single_value() {
    for (path, advice) in [("spec.accessModes", "spec.accessModes[0]"), ("spec.resources", "one of its fields")] {
        let keys = format!("apiVersion: v1, kind: PersistentVolumeClaim, all: true, where: {{{path}: a}}");
        let refusal = crate::render(&format!("preDelete:\n- requireAbsent: {{{keys}}}"), "").exits(2).stderr;
        assert_has(&refusal, &["would match nothing", advice]);
    }
}
