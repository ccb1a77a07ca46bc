//! Lengths of time, as in `90s` and `1h30m`.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::Deserialize;

/// A length of time, such as `90s`, `4m` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^([0-9]+[smhdw])+$"))]
pub struct Duration {
    pub seconds: u64,
}

const UNITS: [(char, u64); 5] = [('w', 604_800), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let term = |term: &str| {
            let (count, length) = UNITS.iter().find_map(|(unit, length)| Some((term.strip_suffix(*unit)?, length)))?;
            Some(u64::from(count.parse::<u32>().ok()?) * length)
        };
        let terms = text.split_inclusive(|c: char| !c.is_ascii_digit());
        match terms.map(term).try_fold(0, |sum: u64, seconds| sum.checked_add(seconds?)) {
            Some(seconds @ 1..=0x7fff_0000) => Ok(Self { seconds }),
            _ => Err(format!("{text:?} is not a length of time above zero, such as 90s, 4m or 1h30m")),
        }
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.seconds;
        for (unit, length) in UNITS.into_iter().skip(1) {
            if rest >= length || (self.seconds == 0 && length == 1) {
                write!(f, "{}{unit}", rest / length)?;
                rest %= length;
            }
        }
        Ok(())
    }
}
