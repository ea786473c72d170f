//! Makes other people's text safe to show in a terminal.

/// `text` with every character that a terminal would act on, or not show, written as an escape.
pub fn inert(text: impl AsRef<[u8]>) -> String {
    const HARMLESS: [char; 3] = ['\\', '"', '\''];
    let mut shown = String::new();
    // A string's `escape_debug`, unlike a character's, leaves combining marks on their letters.
    for piece in String::from_utf8_lossy(text.as_ref()).split_inclusive(HARMLESS) {
        let body = piece.strip_suffix(HARMLESS).unwrap_or(piece);
        shown.extend(body.escape_debug());
        shown.push_str(&piece[body.len()..]);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_direction_marks_are_spelled_out() {
        assert_eq!(inert("a\x1b[2J\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn ordinary_names_are_unchanged() {
        let name = r#"/données/実験 "1" it's a\x2db"#;
        assert_eq!(inert(name), name);
        assert_eq!(inert("cafe\u{301}"), "cafe\u{301}");
    }

    #[test]
    fn bytes_that_are_not_utf8_are_replaced() {
        assert_eq!(inert(b"a\x9bb"), "a\u{fffd}b");
    }
}
