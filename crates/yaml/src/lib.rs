//! YAML as kubectl reads it, with byte positions, so that it can be edited without being reformatted.

mod de;
mod decode;
pub mod edit;
pub mod emit;
pub mod error;
mod lines;
mod node;
mod parse;
mod scalar;
mod source_span;
mod tree;
pub mod words;

pub use de::{check_keys, deserialize, deserialize_part};
pub use decode::{Encoding, MAX_INPUT_BYTES, decode, decode_lossy};
pub use lines::{line_start, newline_of, next_line};
pub use node::Node;
pub use parse::UNRENDERED;
pub use tree::Tree;
