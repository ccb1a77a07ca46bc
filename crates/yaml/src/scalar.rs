//! What a scalar means to kubectl, which reads YAML 1.1.

use serde_json::Value;

pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// The value of an unquoted scalar.
pub fn resolve(text: &str) -> Value {
    match text {
        _ if is_null(text) => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let plain = text.replace('_', "");
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(&plain);
    let (digits, radix) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix)))
        .unwrap_or((unsigned, 10));
    match i64::from_str_radix(digits, radix) {
        Ok(integer) if !digits.starts_with(['+', '-']) => {
            Some((if plain.starts_with('-') { -integer } else { integer }).into())
        }
        _ => plain.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number),
    }
}
