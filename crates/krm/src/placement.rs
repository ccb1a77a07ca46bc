//! Places generated objects: in place of an earlier run's objects, or else at the end.

use kube::{Object, kpt::is_host_annotation};
use lint::Severity;
use serde_json::{Map, Value};
use spec::hooks::HOOK_LABEL;
use yaml::{Node, Tree, edit, edit::Edit, error::Error};

use super::{Notice, earlier_output::EarlierOutput, host::Host, own_output::GeneratedOutput};

/// The edits for each file, and the objects to append.
pub fn place(
    trees: &[Tree],
    GeneratedOutput { mut generated, earlier, .. }: GeneratedOutput<'_>,
    host: Host,
    notices: &mut Vec<Notice>,
) -> (Vec<Vec<Edit>>, Vec<Value>) {
    let of_other_release = earlier.of_other_release(&generated);
    let EarlierOutput { objects: earlier, marker } = earlier;
    let mut replacements: Vec<(Node<'_>, Vec<Value>)> = Vec::new();
    let mut successors = vec![None; earlier.len()];
    let mut unplaced = Vec::new();
    for new in &generated {
        let free =
            (0..earlier.len()).find(|index| successors[*index].is_none() && has_same_role(&earlier[*index], new));
        match free {
            Some(index) => successors[index] = Some(new),
            None => unplaced.push(new),
        }
    }
    if unplaced.is_empty() {
        for (old, new) in earlier.iter().zip(successors) {
            let new = new.map(|new| with_annotations(new.clone(), host_annotations(old)));
            if new.as_ref() != Some(&old.node.to_value()) {
                replacements.push((old.node, new.into_iter().collect()));
            }
        }
        generated.clear();
    } else {
        // There are new objects. Rewrite the whole set, so that the skip switch stays first.
        if host == Host::Function {
            put_in_one_file(&mut generated, earlier.first(), &marker);
        }
        replacements.extend(earlier.iter().map(|old| (old.node, std::mem::take(&mut generated))));
    }
    // kpt saves output in place. Under any other host, earlier output may come from a base's config with the same name.
    let is_from_a_base =
        host == Host::Stream || earlier.iter().any(|old| old.annotation("kustomize.config.k8s.io/id").exists());
    let of_other_config = replacements.first().filter(|_| is_from_a_base).map(|(old, _)| {
        let message =
            format!("replacing earlier output of {marker}; if that came from another config, give each its own name");
        Error::at_line(&old.tree.name, old.line(), message)
    });
    notices.extend(of_other_release.or(of_other_config).map(|warning| Notice::new(Severity::Warning, warning)));
    let edits_of = |tree: &Tree| {
        let own: Vec<_> = replacements.iter().filter(|(old, _)| std::ptr::eq(old.tree, tree)).cloned().collect();
        edit::replace_objects(&own)
    };
    (trees.iter().map(edits_of).collect(), generated)
}

/// Whether `new` is the successor of `old`. Names and namespaces are not compared: other functions may have changed
/// them.
fn has_same_role(old: &Object<'_>, new: &Value) -> bool {
    new["kind"] == old.kind && new["metadata"]["labels"][HOOK_LABEL].as_str() == old.label(HOOK_LABEL).text()
}

fn host_annotations(object: &Object<'_>) -> Map<String, Value> {
    let entries = object.annotations.entries().into_iter().filter(|(key, _)| is_host_annotation(key.str()));
    entries.map(|(key, value)| (key.str().to_owned(), value.to_value())).collect()
}

fn with_annotations(mut object: Value, annotations: Map<String, Value>) -> Value {
    if let Value::Object(own) = &mut object["metadata"]["annotations"] {
        own.extend(annotations);
    }
    object
}

fn put_in_one_file(generated: &mut [Value], first_earlier: Option<&Object<'_>>, marker: &str) {
    let config = marker.rsplit('/').next().unwrap_or(marker);
    let path =
        first_earlier.and_then(Object::host_path).map_or_else(|| format!("{config}-generated.yaml"), str::to_owned);
    let first_index =
        first_earlier.and_then(|old| old.annotation("config.kubernetes.io/index").str().parse::<u32>().ok());
    for (object, index) in generated.iter_mut().zip(u64::from(first_index.unwrap_or(0))..) {
        for prefix in ["config.kubernetes.io", "internal.config.kubernetes.io"] {
            object["metadata"]["annotations"][format!("{prefix}/path")] = path.as_str().into();
            object["metadata"]["annotations"][format!("{prefix}/index")] = index.to_string().into();
        }
    }
}
