//! Turning the bytes of a name into a label.

use std::fmt::Write;

/// The name as text. A byte that is not UTF-8 becomes `\xNN`, and a backslash that would look like
/// such an escape becomes `\x5c`, so different names give different labels. systemd's own escapes
/// of ASCII, such as `\x2d`, stay as they are.
pub fn label(name: &[u8]) -> String {
    let mut label = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        let text = chunk.valid();
        for (at, character) in text.char_indices() {
            match &text.as_bytes()[at..] {
                [b'\\', b'x', b'8' | b'9' | b'a'..=b'f', ..] | [b'\\', b'x', b'5', b'c', ..] => {
                    label.push_str("\\x5c")
                }
                _ => label.push(character),
            }
        }
        for byte in chunk.invalid() {
            // Writing to a string cannot fail.
            let _ = write!(label, "\\x{byte:02x}");
        }
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_as_it_is() {
        for name in ["/mnt/my data", "größe", "serial\\x2dgetty.slice", "a\"b\nc"] {
            assert_eq!(label(name.as_bytes()), name);
        }
    }

    #[test]
    fn invalid_bytes_are_escaped() {
        assert_eq!(label(b"/mnt/\xff\xfe"), "/mnt/\\xff\\xfe");
    }

    #[test]
    fn different_names_give_different_labels() {
        const ALPHABET: [u8; 6] = [b'\\', b'x', b'f', b'5', b'c', 0xff];
        let mut labels = std::collections::HashSet::new();
        let mut names = vec![Vec::new()];
        for _ in 0..7 {
            names = names
                .iter()
                .flat_map(|name| ALPHABET.map(|byte| [name, &[byte][..]].concat()))
                .collect();
            for name in &names {
                assert!(labels.insert(label(name)), "{name:?}");
            }
        }
    }
}
