//! Kubernetes' rules for names and labels.
//!
//! Mirrors <https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/validation/validation.go>.

use crate::{error::Result, yaml::Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Syntax {
    /// A DNS label.
    Namespace,
    /// A DNS subdomain.
    Name,
    /// A name that also becomes a label's value.
    JobName,
    /// RBAC allows almost any name. These are the ones that can stand as a word in a script.
    RoleName,
    LabelKey,
    LabelValue,
    SecretKey,
}

impl Syntax {
    pub fn max_length(self) -> usize {
        match self {
            Self::Namespace | Self::JobName | Self::LabelValue => 63,
            Self::Name | Self::RoleName | Self::SecretKey => 253,
            Self::LabelKey => 253 + 1 + 63,
        }
    }

    /// `text`, which is written at `node`, if it is valid.
    pub fn checked(self, node: Node<'_>, text: &str) -> Result<String> {
        match self.fault(text) {
            Some(fault) => Err(node.error(format!("{text:?} is {fault}"))),
            None => Ok(text.to_owned()),
        }
    }

    /// Why `text` is not valid, if it is not.
    pub fn fault(self, text: &str) -> Option<String> {
        let (noun, rule) = match self {
            Self::Namespace => ("namespace", "lower-case letters, digits and `-`, with a letter or digit at each end"),
            Self::Name | Self::JobName => (
                "name",
                "lower-case letters, digits, `-` and `.`, with a letter or digit at each end and around each dot",
            ),
            Self::RoleName => (
                "name here",
                "letters, digits, `-`, `_`, `.` and `:`, with a letter or digit at each end. A selector finds an object of any name",
            ),
            Self::LabelKey => (
                "key",
                "an optional DNS prefix and `/`, then at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
            ),
            Self::LabelValue => {
                ("label value", "letters, digits, `-`, `_` and `.`, with a letter or digit at each end")
            }
            Self::SecretKey => ("key", "letters, digits, `-`, `_` and `.`"),
        };
        if text.len() > self.max_length() {
            Some(format!(
                "not a valid {noun}: it has {} characters, and the limit is {}",
                text.len(),
                self.max_length()
            ))
        } else if self.is_well_formed(text) {
            None
        } else {
            Some(format!("not a valid {noun}: use {rule}"))
        }
    }

    fn is_well_formed(self, text: &str) -> bool {
        let is_dns_label = |part: &str| is_word(part, "-") && !part.contains(|c: char| c.is_ascii_uppercase());
        match self {
            Self::Namespace => is_dns_label(text),
            Self::Name | Self::JobName => text.split('.').all(is_dns_label),
            Self::RoleName => is_word(text, "-_.:"),
            Self::LabelValue => text.is_empty() || is_word(text, "-_."),
            Self::SecretKey => {
                is_word(&format!("a{text}a"), "-_.") && !matches!(text, "" | ".") && !text.starts_with("..")
            }
            Self::LabelKey => {
                let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
                Self::Name.fault(prefix).is_none() && name.len() <= 63 && is_word(name, "-_.")
            }
        }
    }
}

fn is_word(text: &str, inner: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || inner.contains(c))
}
