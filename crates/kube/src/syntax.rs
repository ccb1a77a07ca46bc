//! Kubernetes' rules for names and labels.
//!
//! Mirrors <https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/validation/validation.go>.

use yaml::{Node, error::Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Syntax {
    /// A DNS label.
    Namespace,
    /// A DNS subdomain.
    Name,
    /// A name that also becomes a label's value.
    JobName,
    /// The name of an RBAC object. RBAC allows almost any name; this allows those that are one plain word in a script.
    RoleName,
    LabelKey,
    LabelValue,
    SecretKey,
    PartOfName,
    /// A key or value of a field selector, as far as it needs no escape.
    FieldWord,
    /// Not one of the [`VOLUME_PROTECTIONS`].
    RemovableFinalizer,
    Image,
    /// Any text that is not empty, and that YAML can hold.
    Text,
}

/// The finalizers with which Kubernetes keeps a volume that is in use, and the kinds that have them.
pub const VOLUME_PROTECTIONS: [(&str, &str); 3] = [
    ("kubernetes.io/pvc-protection", "PersistentVolumeClaim"),
    ("kubernetes.io/pv-protection", "PersistentVolume"),
    ("kubernetes.io/vac-protection", "VolumeAttributesClass"),
];

impl Syntax {
    pub const ALL: [Self; 12] = [
        Self::Namespace,
        Self::Name,
        Self::JobName,
        Self::RoleName,
        Self::LabelKey,
        Self::LabelValue,
        Self::SecretKey,
        Self::PartOfName,
        Self::FieldWord,
        Self::RemovableFinalizer,
        Self::Image,
        Self::Text,
    ];

    pub fn max_length(self) -> usize {
        match self {
            Self::Namespace | Self::JobName | Self::LabelValue => 63,
            Self::Name | Self::RoleName | Self::SecretKey | Self::PartOfName => 253,
            Self::LabelKey | Self::RemovableFinalizer => 253 + 1 + 63,
            Self::FieldWord | Self::Image | Self::Text => 4096,
        }
    }

    /// `text`, which is written at `node`, if it is valid.
    pub fn checked(self, node: Node<'_>, text: &str) -> Result<String> {
        match self.fault(text) {
            Some(fault) => Err(node.error(format!("{text:?} is {fault}"))),
            None => Ok(text.to_owned()),
        }
    }

    /// The reason why `text` is not valid, or `None` if it is valid.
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
            Self::PartOfName => ("part of a name", "letters, digits, `-`, `_`, `.` and `:`"),
            Self::FieldWord => ("part of a field selector", "letters, digits and `-_./:@`"),
            Self::RemovableFinalizer => (
                "finalizer to remove",
                "a name such as example.com/cleanup, but none of those with which Kubernetes protects a volume in use",
            ),
            Self::Image => ("image", "a name without spaces"),
            Self::Text => ("text", "some printable characters"),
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
            Self::PartOfName => is_word(&format!("a{text}a"), "-_.:"),
            Self::FieldWord => is_word(&format!("a{text}a"), "-_./:@"),
            Self::RemovableFinalizer => {
                Self::LabelKey.is_well_formed(text) && VOLUME_PROTECTIONS.iter().all(|(name, _)| *name != text)
            }
            Self::Image => !text.is_empty() && !text.contains(char::is_whitespace),
            Self::Text => !text.is_empty(),
        }
    }

    /// The rule as a Go regular expression, for text that is not empty. It checks neither the length nor the
    /// [`VOLUME_PROTECTIONS`].
    pub fn pattern(self) -> String {
        const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
        const WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
        match self {
            Self::Namespace => LABEL.to_owned(),
            Self::Name | Self::JobName => format!("{LABEL}([.]{LABEL})*"),
            Self::RoleName => "[A-Za-z0-9]([-A-Za-z0-9_.:]*[A-Za-z0-9])?".to_owned(),
            Self::LabelKey | Self::RemovableFinalizer => format!("({}/)?{WORD}", Self::Name.pattern()),
            Self::LabelValue => WORD.to_owned(),
            Self::SecretKey => "[.]?[-A-Za-z0-9_][-A-Za-z0-9_.]*".to_owned(),
            Self::PartOfName => "[-A-Za-z0-9_.:]+".to_owned(),
            Self::FieldWord => "[-A-Za-z0-9_./:@]+".to_owned(),
            Self::Image => "[!-~]+".to_owned(),
            Self::Text => r"[^\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]+".to_owned(),
        }
    }
}

fn is_word(text: &str, inner: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || inner.contains(c))
}
