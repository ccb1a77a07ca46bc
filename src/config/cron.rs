//! A CronJob's schedule.

const MACROS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

/// Each field's name, range, and the words that stand for its numbers.
const FIELDS: [(&str, u8, u8, &str); 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("weekday", 0, 6, "sun mon tue wed thu fri sat"),
];

/// Why the API server would refuse this schedule, if it would.
pub fn fault(schedule: &str) -> Option<String> {
    let every = schedule.strip_prefix("@every ").is_some_and(|time| time.parse::<super::Duration>().is_ok());
    if MACROS.contains(&schedule) || every {
        return None;
    }
    let fields: Vec<&str> = schedule.split_whitespace().collect();
    if fields.len() != FIELDS.len() {
        return Some(format!("{schedule:?} is not a schedule: it takes five fields, as in \"0 0 * * *\""));
    }
    fields.into_iter().zip(FIELDS).find_map(|(field, (name, first, last, words))| {
        let is_value = |value: &str| {
            value.parse().is_ok_and(|number| (first..=last).contains(&number))
                || words.split_whitespace().any(|word| word.eq_ignore_ascii_case(value))
        };
        let is_term = |term: &str| {
            let (range, step) = term.split_once('/').unwrap_or((term, "1"));
            step.parse::<u16>().is_ok_and(|step| step > 0)
                && (matches!(range, "*" | "?") || range.splitn(2, '-').all(is_value))
        };
        (!field.split(',').all(is_term))
            .then(|| format!("{field:?} is not a valid {name}: those go from {first} to {last}"))
    })
}
