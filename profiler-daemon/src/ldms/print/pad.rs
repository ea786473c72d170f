//! Pads text as C does: by bytes.

pub fn left(text: &str, width: usize) -> String {
    text.to_owned() + &padding(text, width)
}

pub fn right(text: &str, width: usize) -> String {
    padding(text, width) + text
}

fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.len()))
}
