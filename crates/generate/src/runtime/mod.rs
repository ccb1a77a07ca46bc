//! The shell runtime, which is the same for every config.
//!
//! It holds no `{{`, which Helm would read, and no `$$` or `$(VARIABLE)`, which the kubelet would. It is one argument
//! of the shell, so it must stay below 128 KiB. After a change, `SNAPSHOTS=overwrite cargo test runtime` records its
//! new checksum.

use std::sync::LazyLock;

/// From the outline to the details, as a reviewer would read it.
const FILES: &[&str] = &[
    include_str!("header.sh"),
    include_str!("job.sh"),
    include_str!("guards.sh"),
    include_str!("verdict.sh"),
    include_str!("owners.sh"),
    include_str!("markers.sh"),
    include_str!("ending.sh"),
    include_str!("rights.sh"),
    include_str!("options.sh"),
    include_str!("time.sh"),
    include_str!("select.sh"),
    include_str!("spares.sh"),
    include_str!("in_use.sh"),
    include_str!("reach.sh"),
    include_str!("rounds.sh"),
    include_str!("helm_releases.sh"),
    include_str!("steps/delete.sh"),
    include_str!("steps/data_volumes.sh"),
    include_str!("steps/absent.sh"),
    include_str!("steps/patch.sh"),
    include_str!("steps/scale.sh"),
    include_str!("steps/drain_volumes.sh"),
    include_str!("steps/purge_flux.sh"),
    include_str!("cluster.sh"),
    include_str!("discovery.sh"),
    include_str!("schema.sh"),
    include_str!("list.sh"),
    include_str!("template.sh"),
    include_str!("rows.sh"),
    include_str!("calls.sh"),
    include_str!("log.sh"),
];

pub static TEXT: LazyLock<String> = LazyLock::new(|| format!("{}\n{}", FILES.join("\n"), include_str!("start.sh")));

#[cfg(test)]
mod tests {
    use spec::{hooks::runtime, plan::MAX_NAMES_LISTED_SINGLY};

    use super::TEXT;

    #[test]
    fn the_runtime_has_the_recorded_checksum() {
        let line = format!("{} {}", env!("CARGO_PKG_VERSION"), runtime::checksum(&TEXT));
        if std::env::var("SNAPSHOTS").is_ok_and(|action| action == "overwrite") {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../spec/src/hooks/runtimes.txt");
            let recorded = std::fs::read_to_string(path).unwrap();
            let earlier = recorded.lines().filter(|own| own.split(' ').next() != Some(env!("CARGO_PKG_VERSION")));
            std::fs::write(path, earlier.chain([line.as_str(), ""]).collect::<Vec<_>>().join("\n")).unwrap();
        } else {
            assert_eq!(runtime::current(), line, "if this version has been released, raise the version first");
        }
    }

    #[test]
    fn the_runtime_is_plain_text_in_short_lines() {
        assert!(TEXT.len() <= spec::plan::step_list::MAX_BYTES, "it is one argument of the shell");
        for line in TEXT.lines() {
            assert!(line.len() <= 105 && line.is_ascii() && line == line.trim_end(), "{line}");
            assert!(!line.contains("{{") && !line.contains("$$"), "{line}");
        }
    }

    #[test]
    fn the_runtime_agrees_with_the_plan_on_its_tables() {
        let table = |name: &str| TEXT.split_once(&format!("\n{name}='")).unwrap().1.split('\'').next().unwrap();
        let marks = kube::keep::MARKS.iter().map(|mark| {
            assert_eq!(mark.may_be_label, mark.values == ["disabled"]);
            format!("{}={}", mark.key, if mark.values.is_empty() { "[^ ]*".to_owned() } else { mark.values.join("|") })
        });
        assert_eq!(table("KEEP_MARKS").lines().collect::<Vec<_>>(), marks.collect::<Vec<_>>());
        assert_eq!(table("KINDS_WITH_DATA").split_whitespace().collect::<Vec<_>>(), kube::KINDS_WITH_DATA);
        assert!(TEXT.contains(&format!("\nMAX_NAMES_LISTED_SINGLY={MAX_NAMES_LISTED_SINGLY}\n")));
    }
}
