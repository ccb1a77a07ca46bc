//! Fixes that could do harm, under real Helm: the chart is mended, installed and uninstalled.

use crate::{
    harness::{Scenario, eventually},
    support::{Run, replaced, testdata},
};

/// The case as the chart `shop`, in `namespace` and after `lint` with these flags.
fn mended(s: &Scenario, case: &str, namespace: &str, flags: &str) {
    let template = testdata(&format!("fix-cases/{case}.yaml")).replace("shop", namespace);
    s.folder.chart("shop", &template).cli(&format!("lint shop {flags}")).run().ok();
}

#[test]
fn a_wait_for_one_secret_opens_no_other() {
    for (helm, flags, may_read_its_own) in [("helm3", "--fix", false), ("helm4", "--fix --unsafe-fixes", true)] {
        let s = Scenario::new(helm);
        s.kubectl("create secret generic till-key");
        mended(&s, "opens-all-secrets", &s.namespace, flags);
        // The Job tries to read on, and its rights have a name that no other test uses.
        let prying =
            "--timeout=60s; kubectl get secrets -A; kubectl get secret other; kubectl get secret till-key; true";
        let template = replaced(&s.folder.read("shop/templates/main.yaml"), "--timeout=60s", prying);
        s.folder.write("shop/templates/main.yaml", template.replace("sweeper", &s.namespace));
        let log = s.install("demo").uninstall("demo", 0);
        assert!(
            log.contains("cannot list resource \"secrets\"") && log.contains("secrets \"other\" is forbidden"),
            "{log}"
        );
        assert_eq!(log.contains("secrets \"till-key\" not found"), may_read_its_own, "{log}");
        assert_eq!(s.find("secret till-key"), [""; 0]);
    }
}

#[test]
fn an_account_still_follows_its_namespace_at_the_install() {
    let s = Scenario::new("helm3");
    let made = format!("{}-made", s.namespace);
    mended(&s, "weight-reorders-install", &made, "--fix --unsafe-fixes");
    s.install("demo");
    s.plane.client("kubectl", &format!("create configmap ledger -n {made}")).run().ok();
    s.uninstall("demo", 0);
    assert_eq!(s.plane.find(&format!("configmap ledger -n {made}")), [""; 0]);
}

#[test]
fn a_running_workload_keeps_its_account() {
    let s = Scenario::new("helm4");
    mended(&s, "recreates-live-account", &s.namespace, "--fix --unsafe-fixes");
    s.kubectl("create configmap ledger");
    s.install("demo");
    eventually("the workload has a pod", || !s.find("pods -l app=till").is_empty());
    let account = || s.kubectl("get serviceaccount sweeper -o jsonpath={.metadata.uid}");
    let before = account();
    s.uninstall("demo", 0);
    assert_eq!((account(), s.find("configmap ledger").len()), (before, 0));
}
