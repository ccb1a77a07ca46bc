//! The recipes of docs/guide/recipes.md that need no controller. The others are in `controllers/recipes.rs`.

use crate::{
    harness::{Recipe, Scenario},
    support::tool,
};

#[test]
fn the_helm_cli() {
    let s = Scenario::new("helm4");
    let recipe = Recipe::prepare(&s, "Helm CLI");
    recipe.follow();
    recipe.await_claims();
    recipe.assert_torn_down(&s.uninstall("demo", 0));
}

#[test]
fn a_plain_upgrade_drops_post_rendered_hooks() {
    let s = Scenario::new("helm4");
    let recipe = Recipe::prepare(&s, "Helm CLI");
    recipe.follow();
    recipe.await_claims();
    assert!(s.helm("get hooks demo").ok().contains("kind: Job"));

    s.helm("upgrade demo ./shop").ok();
    assert_eq!(s.helm("get hooks demo").ok().trim(), "");
    assert_eq!(s.uninstall("demo", 0), "");
    assert_eq!(s.find("pvc").len(), 2);
}

#[test]
fn helmfile_keeps_the_hooks_through_an_upgrade() {
    // The shell would only say "not found".
    tool("helmfile");
    let s = Scenario::new("helm4");
    let recipe = Recipe::prepare(&s, "helmfile");
    recipe.follow();
    recipe.await_claims();
    recipe.shell("helmfile sync && helmfile destroy").ok();
    recipe.assert_torn_down(&s.take_log());
}

#[test]
fn helm3_moves_a_release_to_the_wrapper() {
    let s = Scenario::new("helm3");
    let recipe = Recipe::prepare(&s, "Flux");
    s.install("demo");
    recipe.await_claims();
    recipe.follow();
    s.helm("upgrade demo ./wrapper").ok();
    recipe.assert_torn_down(&s.uninstall("demo", 0));
}
