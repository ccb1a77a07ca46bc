//! kpt's `key=value` arguments, which arrive as a ConfigMap.

use kube::syntax::Syntax;
use yaml::{Node, error::Result};

use super::{
    Teardown,
    selector::Selector,
    step::{Action, Common, Step},
    target::Target,
    teardown::Spec,
};

pub fn read(config_map: Node<'_>) -> Result<Option<Teardown<'_>>> {
    let data = config_map.get("data");
    let keys =
        ["release", "namespace", "helmReleases", "dataVolumeSelector", "appliedBy", "ownerNamespace", "whenUnsure"];
    yaml::check_keys(data, &keys)?;
    if data.entries().is_empty() {
        return Ok(None);
    }
    let text = |key| data.get(key).exists().then(|| yaml::deserialize::<String>(data.get(key))).transpose();
    let mut spec = Spec::default();
    spec.release.name = text("release")?;
    spec.release.namespace = text("namespace")?;
    spec.applied_by = yaml::deserialize(data.get("appliedBy"))?;
    spec.owner_namespace = yaml::deserialize(data.get("ownerNamespace"))?;
    spec.when_unsure = yaml::deserialize(data.get("whenUnsure"))?;
    let suspend = text("helmReleases")?.map(|list| {
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let action = Action::SuspendHelmReleases(Target::Names(names).into());
        Step { name: "suspendHelmReleases", action, common: Common::default(), node: data.get("helmReleases") }
    });
    let delete = text("dataVolumeSelector")?.map(|selector| {
        let action = Action::DeleteDataVolumes(Target::from(Selector::Text(selector)).into());
        Step { name: "deleteDataVolumes", action, common: Common::default(), node: data.get("dataVolumeSelector") }
    });
    let name = match config_map.at("metadata.name") {
        // kpt gives every such ConfigMap this name.
        name if matches!(name.str(), "" | "function-input") => "teardown".to_owned(),
        name => Syntax::Name.checked(name, name.str())?,
    };
    let (pre_delete, post_delete) = (suspend.into_iter().collect(), delete.into_iter().collect());
    Ok(Some(Teardown { name, spec, owner_type: None, pre_delete, post_delete, node: data }))
}
