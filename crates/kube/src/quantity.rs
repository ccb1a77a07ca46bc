//! Amounts of a resource, such as `100m` or `64Mi`.

const DECIMAL: [(&str, i32); 10] =
    [("", 0), ("n", -9), ("u", -6), ("m", -3), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
const BINARY: [(&str, i32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];

/// The quantity in billionths, Kubernetes' finest unit. `None` if `text` is not a quantity, or is negative.
pub fn parse(text: &str) -> Option<u128> {
    let decimal = DECIMAL.map(|(suffix, power)| (suffix, 10_f64.powi(power + 9)));
    let binary = BINARY.map(|(suffix, power)| (suffix, 2_f64.powi(power) * 1e9));
    decimal.into_iter().chain(binary).find_map(|(suffix, unit)| {
        let number = text.strip_suffix(suffix)?.parse::<f64>().ok()?;
        (number.is_finite() && number >= 0.0).then(|| rounded(number * unit))
    })
}

/// Rounds to twelve digits, so that two spellings of one amount are equal in spite of floating point.
fn rounded(amount: f64) -> u128 {
    let step = 10_u128.pow((amount as u128).checked_ilog10().unwrap_or(0).saturating_sub(11));
    (amount.round() as u128).saturating_add(step / 2) / step * step
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (one, other) in [("0.1", "100m"), ("1Gi", "1024Mi"), ("1.1G", "1100M"), ("1e3", "1k"), ("0.3Ti", "307.2Gi")]
        {
            assert_eq!(parse(one).unwrap(), parse(other).unwrap(), "{one}");
        }
        assert!(parse("1G") < parse("1Gi"));
        assert_eq!(["64MB", "-1", "", "1K", "inf"].map(parse), [None; 5]);
    }
}
