//! The generated ConfigMaps that are applied as ordinary objects. Under `destroy` no Job removes them, and the user's
//! command may not know of them.

use std::collections::HashMap;

use anyhow::Result;
use kube::Object;
use lint::model::Model;
use spec::hooks::{MARKER_LABEL, Marker};

use crate::{client::Cluster, key::Key, model::LiveObject};

pub fn is_marker(object: &Object<'_>) -> bool {
    object.is_generated() && object.label(MARKER_LABEL).exists()
}

/// Those of the input's markers that are in the cluster.
pub struct AppliedMarkers {
    found: HashMap<Key, LiveObject>,
    live_markers: Vec<Key>,
}

impl AppliedMarkers {
    pub fn find(model: &Model<'_, '_>, cluster: &Cluster<'_>) -> Result<Self> {
        let markers = || model.objects.iter().filter(|entry| is_marker(entry));
        let keys: Vec<Key> = markers().map(|entry| Key::of(entry)).collect();
        Ok(Self {
            found: cluster.find(&keys)?,
            live_markers: markers().filter(|entry| Marker::Live.is(entry)).map(|entry| Key::of(entry)).collect(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.found.keys()
    }

    /// Unlike the other markers, a live marker goes with its release.
    pub fn live_markers(&self) -> impl Iterator<Item = (&Key, &LiveObject)> {
        self.live_markers.iter().filter_map(|key| self.found.get_key_value(key))
    }

    pub fn remove(&self, cluster: &Cluster<'_>) -> Result<()> {
        cluster.delete(&self.all().collect::<Vec<_>>())
    }
}
