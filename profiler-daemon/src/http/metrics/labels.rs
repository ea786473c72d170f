//! Label sets, escaped once and then copied to each of the many lines that carry them.

/// `name="value"` pairs, separated by commas.
#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn new<const N: usize>(pairs: [(&str, &str); N]) -> Self {
        pairs.into_iter().fold(Self::default(), |labels, (name, value)| labels.with(name, value))
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        let text = &mut self.0;
        if !text.is_empty() {
            text.push(',');
        }
        text.push_str(name);
        text.push_str("=\"");
        if value.contains(['\\', '"', '\n']) {
            text.push_str(&value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
        } else {
            text.push_str(value);
        }
        text.push('"');
        self
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
