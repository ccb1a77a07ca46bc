use spec::config::step::Step;
use yaml::error::Result;

use super::Plan;

pub fn plan(step: &Step<'_>) -> Result<Plan> {
    let part = super::in_whole_cluster(step)?.then("block_new_volumes").heeding_on_timeout(step);
    Ok(Plan::from_iter([part.calling("drain_volumes", include_str!("drain_volumes.sh"))]))
}
