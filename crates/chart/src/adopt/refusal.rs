//! The result of translating a part of a script.

/// The error is the reason why a call cannot be translated.
pub type TranslationResult<T> = Result<T, String>;
