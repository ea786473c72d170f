//! Makes other people's text safe to show in a terminal.

/// `text` with every character that a terminal would act on, or not show, written as an escape.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '"' | '\'' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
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
    }
}
