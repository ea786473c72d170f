//! Label sets, escaped once and then copied to each of the many lines that carry them.
//!
//! prometheus-client does not escape label values, so all of them must pass through here.

use std::fmt::{self, Write};

use prometheus_client::encoding::{EncodeLabelSet, LabelSetEncoder};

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
        for character in value.chars() {
            match character {
                '\\' => text.push_str(r"\\"),
                '"' => text.push_str("\\\""),
                '\n' => text.push_str(r"\n"),
                _ => text.push(character),
            }
        }
        text.push('"');
        self
    }
}

impl EncodeLabelSet for Labels {
    fn encode(&self, out: &mut LabelSetEncoder) -> fmt::Result {
        // The text encoder copies a key as it is, so the whole set goes in one write.
        out.encode_label().encode_label_key()?.write_str(&self.0)
    }
}
