//! A producer's text, made safe for a terminal and padded as C pads it: by bytes.

/// Escapes control characters, and those that reorder a line.
pub fn shown(text: impl AsRef<[u8]>) -> String {
    let mut out = String::new();
    for c in String::from_utf8_lossy(text.as_ref()).chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

pub fn left(text: &str, width: usize) -> String {
    text.to_owned() + &padding(text, width)
}

pub fn right(text: &str, width: usize) -> String {
    padding(text, width) + text
}

fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.len()))
}
