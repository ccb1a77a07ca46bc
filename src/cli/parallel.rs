//! Working on several charts at once, where the host can.

use std::sync::Mutex;

use super::host::Host;

/// The results are in the order of `charts`. `work` should print nothing.
pub fn for_each_chart<C: Sync, T: Send>(
    host: &dyn Host,
    charts: &[C],
    work: impl Fn(&dyn Host, &C) -> T + Sync,
) -> Vec<T> {
    let slots: Vec<Mutex<Option<T>>> = charts.iter().map(|_| Mutex::new(None)).collect();
    host.in_parallel(charts.len(), "charts", &|host, position| {
        let result = work(host, &charts[position]);
        if let Ok(mut slot) = slots[position].lock() {
            *slot = Some(result);
        }
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok().flatten()).collect()
}
