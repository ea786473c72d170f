//! Turning the bytes of a name into a label.

use std::fmt::Write;

use sha2::{Digest, Sha256};

pub const MAX_NAME_BYTES: usize = 256;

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

/// A label of bounded length.
pub fn name(name: &[u8]) -> String {
    bounded(label(name), MAX_NAME_BYTES)
}

/// Text that is too long ends in a digest of the whole, so that different texts stay different.
pub fn bounded(text: String, most: usize) -> String {
    if text.len() <= most {
        return text;
    }
    let digest: String =
        Sha256::digest(&text)[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    let kept = text.floor_char_boundary(most.saturating_sub(digest.len() + 1));
    format!("{}~{digest}", &text[..kept])
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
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
