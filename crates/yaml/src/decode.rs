//! Bytes to text and back, in the encodings that editors and PowerShell write.

use crate::error::{Error, Result};

pub const MAX_INPUT_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    form: Form,
    has_mark: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn is_utf8(self) -> bool {
        self.form == Form::Utf8
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = [if self.has_mark { "\u{feff}" } else { "" }, text].concat();
        match self.form {
            Form::Utf8 => text.into_bytes(),
            Form::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

pub fn decode(name: &str, mut bytes: Vec<u8>) -> Result<(String, Encoding)> {
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(Error::in_file(
            name,
            format!("the input is larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20),
        ));
    }
    let (form, mark_length) = match bytes[..] {
        [0xEF, 0xBB, 0xBF, ..] => (Form::Utf8, 3),
        [0xFF, 0xFE, ..] => (Form::Utf16Le, 2),
        [0xFE, 0xFF, ..] => (Form::Utf16Be, 2),
        [1..=127, 0, 1..=127, 0, ..] => (Form::Utf16Le, 0),
        [0, 1..=127, 0, 1..=127, ..] => (Form::Utf16Be, 0),
        _ => (Form::Utf8, 0),
    };
    bytes.drain(..mark_length);
    let text = match form {
        Form::Utf8 => String::from_utf8(bytes).map_err(|error| {
            let read = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            error_after(name, read, "not UTF-8 or UTF-16 text: the input is binary, cut off, or in another encoding")
        })?,
        Form::Utf16Le => decode_utf16(name, &bytes, u16::from_le_bytes)?,
        Form::Utf16Be => decode_utf16(name, &bytes, u16::from_be_bytes)?,
    };
    Ok((text, Encoding { form, has_mark: mark_length > 0 }))
}

fn decode_utf16(name: &str, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    const BROKEN: &str = "broken UTF-16: the input is binary or cut off";
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| error_after(name, text.as_bytes(), BROKEN))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(error_after(name, text.as_bytes(), BROKEN)) }
}

/// An error on the line that `read` ends in.
pub(super) fn error_after(name: &str, read: &[u8], message: impl Into<String>) -> Error {
    Error::at_line(name, read.iter().filter(|byte| **byte == b'\n').count() + 1, message)
}
