//! Only a meant uninstall deletes, under Flux and Argo CD. These tests run on the stand-ins, and through
//! `scripts/test-controllers.sh` on the real programs.

mod argocd;
mod argocd_race;
mod flux;
mod flux_children;
mod recipes;
mod shop;
