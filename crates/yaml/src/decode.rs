//! Bytes to text and back. Input is UTF-8, unless its byte-order mark says UTF-16.

use std::borrow::Cow;

use encoding_rs::{DecoderResult, UTF_8, UTF_16BE, UTF_16LE};

use crate::error::{Error, Result};

pub const MAX_INPUT_BYTES: usize = 128 << 20;

/// How a file was encoded, so that it can be written back the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    /// The encoding that the file's byte-order mark names. `None` is UTF-8 without a mark.
    marked_as: Option<&'static encoding_rs::Encoding>,
}

impl Encoding {
    pub fn is_utf8(self) -> bool {
        self.marked_as.is_none_or(|encoding| encoding == UTF_8)
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.marked_as else { return text.into() };
        let text = format!("\u{feff}{text}");
        // encoding_rs has no encoder for UTF-16.
        if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}

/// The text without its byte-order mark. No byte is ever replaced, so encoding the text again gives the same bytes.
pub fn decode(name: &str, bytes: Vec<u8>) -> Result<(String, Encoding)> {
    let too_large =
        || Error::in_file(name, format!("the input is larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20));
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(too_large());
    }
    let mut decoder = UTF_8.new_decoder();
    let capacity = decoder.max_utf8_buffer_length_without_replacement(bytes.len()).ok_or_else(too_large)?;
    let mut text = String::with_capacity(capacity);
    let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut text, true);
    if result != DecoderResult::InputEmpty {
        let message = format!(
            "not valid {}: the input is binary, cut off, or in another encoding; save it as UTF-8",
            decoder.encoding().name()
        );
        return Err(Error::after(name, text.as_bytes(), message));
    }
    text.shrink_to_fit();
    Ok((text, Encoding { marked_as: encoding_rs::Encoding::for_bom(&bytes).map(|(encoding, _)| encoding) }))
}

/// Like [`decode`], with U+FFFD for what is not valid. The text is for searching and showing, never for writing back.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn text_is_written_back_as_it_was_read() {
        let text = "a: é\u{fffd}\u{1f600}\r\n";
        let marked = format!("\u{feff}{text}");
        let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
        for bytes in [text.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            let (decoded, encoding) = decode("file", bytes.clone()).unwrap();
            assert_eq!((decoded.as_str(), encoding.encode(&decoded)), (text, bytes));
        }
    }

    #[test]
    fn an_error_names_the_line_and_the_expected_encoding() {
        let latin1_below_a_replacement_character = b"a: \xef\xbf\xbd\nb: caf\xe9\n".as_slice();
        let cut_off = b"\xff\xfea\0\n\0b".as_slice();
        for (bytes, start) in
            [(latin1_below_a_replacement_character, "file:2: not valid UTF-8"), (cut_off, "file:2: not valid UTF-16LE")]
        {
            let error = decode("file", bytes.to_vec()).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
