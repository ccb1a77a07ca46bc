//! The shell runtime, which is the same for every config.
//!
//! It holds no `{{`, which Helm would read, and no `$$` or `$(VARIABLE)`, which the kubelet would. After a change,
//! `SNAPSHOTS=overwrite cargo test runtime` records its new checksum.

use std::sync::LazyLock;

/// From the outline to the details, as a reviewer would read it.
const FILES: [&str; 21] = [
    include_str!("header.sh"),
    include_str!("job.sh"),
    include_str!("guards.sh"),
    include_str!("options.sh"),
    include_str!("time.sh"),
    include_str!("select.sh"),
    include_str!("rounds.sh"),
    include_str!("steps/delete.sh"),
    include_str!("steps/data_volumes.sh"),
    include_str!("steps/absent.sh"),
    include_str!("steps/patch.sh"),
    include_str!("steps/scale.sh"),
    include_str!("steps/drain_volumes.sh"),
    include_str!("steps/purge_flux.sh"),
    include_str!("cluster.sh"),
    include_str!("discovery.sh"),
    include_str!("list.sh"),
    include_str!("template.sh"),
    include_str!("rows.sh"),
    include_str!("calls.sh"),
    include_str!("log.sh"),
];

pub static TEXT: LazyLock<String> = LazyLock::new(|| format!("{}\n{}", FILES.join("\n"), include_str!("start.sh")));
