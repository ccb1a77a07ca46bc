//! The folder with the real helm-controller and Argo CD, which `scripts/test-controllers.sh` names.

use std::{env, fs, path::PathBuf};

use super::{Plane, api::condition, eventually, plane::DEFINITIONS_PATH};
use crate::support::Run;

pub struct RealPrograms {
    pub folder: PathBuf,
}

impl RealPrograms {
    /// `None` if the tests run on the stand-ins.
    pub fn find() -> Option<Self> {
        let folder = env::var_os("KRM_TEARDOWN_CONTROLLERS")?.into();
        // Argo CD serves its metrics on every address. The first line of this file is a heading.
        let has_routes = fs::read_to_string("/proc/self/net/route").unwrap().lines().count() > 1;
        assert!(!has_routes, "the real controllers need a network with only loopback; run scripts/test-controllers.sh");
        Some(Self { folder })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Installs the CRD in the file `name`.
    pub fn define(&self, plane: &Plane, name: &str) {
        let created = plane.client("kubectl", "create -o jsonpath={.metadata.name} -f").arg(self.path(name)).run().ok();
        let definition = || plane.api.get(&format!("{DEFINITIONS_PATH}/{created}")).unwrap();
        eventually("the definition is served", || condition(&definition(), "Established")["status"] == "True");
    }
}
