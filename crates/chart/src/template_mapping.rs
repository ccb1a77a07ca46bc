//! Whether a key that is added to a mapping in a template is there, and is valid YAML, under any values.

use super::{actions::indent_of, template_lines::TemplateLine};

/// The template's lines below a key that holds a mapping.
pub struct TemplateMapping<'a> {
    pub text: &'a str,
    pub parent: &'a TemplateLine,
    pub below: &'a [TemplateLine],
    /// A condition encloses the parent key, and not the whole object.
    pub is_conditional: bool,
}

fn column_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The column of what a line prints: that of its `indent` or `nindent`, or else its own.
fn printed_indent(line: &str) -> usize {
    indent_of(line).filter(|_| line.trim_start().starts_with("{{")).unwrap_or(column_of(line))
}

impl TemplateMapping<'_> {
    /// `entry` is the new lines, with their indentation.
    pub fn takes(&self, entry: &str) -> bool {
        let Some(key) = entry.split_inclusive(':').next().filter(|key| !key.trim_start().starts_with('-')) else {
            return true;
        };
        let (column, text_of) = (column_of(entry), |line: &TemplateLine| &self.text[line.span.clone()]);
        let is_action = |line: &TemplateLine| text_of(line).trim_start().starts_with('{');
        let has_content = |line: &&TemplateLine| match is_action(line) {
            true => line.prints,
            false => !text_of(line).trim().is_empty() && !text_of(line).trim_start().starts_with('#'),
        };
        let inside = self.below.iter().filter(has_content);
        let inside = inside.take_while(|line| is_action(line) || column_of(text_of(line)) >= column);
        let (printed, written): (Vec<_>, Vec<_>) =
            inside.filter(|line| printed_indent(text_of(line)) == column).partition(|line| is_action(line));

        // Of two equal keys Helm takes the last. A helper in `metadata` often prints annotations.
        let may_be_repeated = written.iter().any(|line| text_of(line).starts_with(key))
            || (text_of(self.parent).trim() == "metadata:" && !printed.is_empty());
        // With no entries from the values, a condition drops the mapping, and `toYaml` prints `{}`.
        let always_printed = printed.iter().copied().filter(|line| line.depth == self.parent.depth);
        let prints_whole_mapping = always_printed.chain([self.parent]).any(|line| text_of(line).contains("toYaml"));
        !may_be_repeated && (!written.is_empty() || !(self.is_conditional || prints_whole_mapping))
    }
}
