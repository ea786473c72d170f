//! Makes users' text harmless. LDMS tools copy it unescaped into CSV, JSON and terminals.

/// Percent-encodes all but letters, digits and plain punctuation, and a first character that would
/// start a spreadsheet formula. Keeps whole characters, up to `limit` bytes.
pub fn inert(text: &str, limit: usize) -> String {
    let mut out = String::new();
    for c in text.chars() {
        let before = out.len();
        if c.is_alphanumeric() || "/._:~#()[]".contains(c) || (before > 0 && " -+=@".contains(c)) {
            out.push(c);
        } else {
            out.extend(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")));
        }
        if out.len() > limit {
            out.truncate(before);
            break;
        }
    }
    out
}

/// Part of a set's or metric's name: at most `limit` ASCII letters, digits, `.`, `-` and `_`.
pub fn word(text: &str, limit: usize) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' };
    text.chars().take(limit).map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_names_are_unchanged() {
        for text in
            ["/user.slice/user@1000.service", "nginx:1.27-alpine", "(overflow)", "/données/é 1"]
        {
            assert_eq!(inert(text, 64), text);
        }
    }

    #[test]
    fn separators_quotes_controls_and_formulas_are_encoded() {
        assert_eq!(inert("a,\"b'\\\n\x1b%\u{202e}", 64), "a%2C%22b%27%5C%0A%1B%25%E2%80%AE");
        assert_eq!(inert("=1+1", 64), "%3D1+1");
    }

    #[test]
    fn cut_splits_neither_a_character_nor_its_encoding() {
        assert_eq!(inert("aéé", 4), "aé");
        assert_eq!(inert("a\u{202e}b", 9), "a");
    }
}
