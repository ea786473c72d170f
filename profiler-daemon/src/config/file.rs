//! Reads the TOML file, and turns whatever is wrong with it into one line of advice.

use std::{fs::File, io::Read, path::Path};

use anyhow::{anyhow, ensure};

use super::Config;

const MAX_BYTES: usize = 1 << 20;

pub fn read(path: &Path) -> anyhow::Result<Config> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| anyhow!("cannot read {name}: {error}; give --config a readable file"))?;
    ensure!(bytes.len() <= MAX_BYTES, "{name} is over 1 MiB; give --config a TOML file");
    parse(&bytes).map_err(|fault| anyhow!("{name}, {fault}"))
}

fn parse(bytes: &[u8]) -> Result<Config, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = line_at(bytes, error.valid_up_to());
        format!("line {line}: this is not UTF-8; save the file in that encoding")
    })?;
    let document = toml::Deserializer::parse(text)
        .map_err(|error| explain(text, &error, "correct the TOML syntax"))?;
    serde::Deserialize::deserialize(document)
        .map_err(|error| explain(text, &error, "correct or remove it"))
}

fn explain(text: &str, error: &toml::de::Error, remedy: &str) -> String {
    let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
    let quoted: String = text.lines().nth(line - 1).unwrap_or("").trim().chars().take(80).collect();
    let cause = error.message().replace("unknown field", "unknown key");
    format!("line {line}: `{quoted}`: {cause}; {remedy}").replace(char::is_control, " ")
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config as Runs, RngSeed},
    };

    use super::*;
    use crate::snapshot::Op;

    const SAMPLE: &str = include_str!("../../../deploy/iolens.toml");

    #[test]
    fn the_sample_file_holds_the_defaults() {
        assert_eq!(parse(SAMPLE.as_bytes()), Ok(Config::default()));
    }

    #[test]
    fn the_sample_file_and_the_manual_have_every_key() {
        let manual = include_str!("../../../docs/configuration.md");
        let tables = SAMPLE.lines().filter(|line| line.starts_with('['));
        for table in tables.chain([""]) {
            // The complaint about an unknown key lists the known ones.
            let fault = parse(format!("{table}\nx = 1").as_bytes()).unwrap_err();
            for key in fault.split_once("expected").unwrap().1.split('`').skip(1).step_by(2) {
                let is_table = SAMPLE.contains(&format!("\n[{key}]\n"));
                assert!(is_table || SAMPLE.contains(&format!("\n{key} = ")), "{key}");
                assert!(is_table || manual.contains(&format!("{key}` |")), "{key}");
            }
        }
    }

    #[test]
    fn a_bom_and_crlf_change_nothing() {
        let config = parse(b"\xef\xbb\xbfinterval = \"5s\"\r\n[limits]\r\nseries = 7\r\n").unwrap();
        assert_eq!((config.interval.as_secs(), config.limits.series), (5, 7));
    }

    #[test]
    fn the_producer_table_reaches_ldms_without_repeated_operations() {
        let text = b"[producer]\nname = 'n1'\ncomponent_id = 9\nsampler_ops = ['fsync', 'fsync']";
        let ldms = parse(text).unwrap().ldms_settings().unwrap();
        assert_eq!((&*ldms.host, ldms.component_id), ("n1", 9));
        assert_eq!(ldms.sampler_ops, [Op::Fsync]);
    }

    #[test]
    fn a_fault_is_named_with_its_line_and_what_would_be_right() {
        for (text, line, advice) in [
            ("\nintervall = '1s'", 2, "unknown key `intervall`, expected one of `http`"),
            ("[limits]\nhttp = 'x'", 2, "unknown key `http`, expected `series`"),
            ("\r\n\r\ninterval = 1", 3, r#"such as "1s""#),
            ("interval = 'soon'", 1, r#"such as "1s""#),
            ("interval = '0s'", 1, "from 10ms to 1h"),
            ("interval = 1s", 1, "TOML syntax"),
            ("http = 9478", 1, "an IP address and a port"),
            ("[http]\nport = 1", 1, "an IP address and a port"),
            ("ldms = '127.0.0.1:99999'", 1, "an IP address and a port"),
            ("attach = 'kprobe'", 1, r#""auto", "fentry" or "tracepoint""#),
            ("cgroup = '/a'", 1, "a list in [square brackets]"),
            ("cgroup = [\n'/a',\n'b',\n]", 3, "/proc/PID/cgroup"),
            ("limits = 5", 1, "a table"),
            ("[limits]\nseries = 0", 2, "from 1 to"),
            ("[metrics]\nall_buckets = 'yes'", 2, "expected a boolean"),
            ("[producer]\nsampler_ops = ['reed']", 2, r#"one of "read", "write""#),
            ("socket = '/a'\nsocket = '/b'", 2, "duplicate key"),
        ] {
            let fault = parse(text.as_bytes()).unwrap_err();
            assert!(fault.starts_with(&format!("line {line}: ")), "{fault}");
            assert!(fault.contains(advice), "{fault}");
        }
    }

    #[test]
    fn another_encoding_is_named() {
        assert!(parse(b"\n# caf\xe9").unwrap_err().starts_with("line 2: this is not UTF-8"));
    }

    proptest! {
        #![proptest_config(Runs { rng_seed: RngSeed::Fixed(1), ..Runs::default() })]

        #[test]
        fn a_damaged_file_loads_or_gives_one_line(
            edits in prop::collection::vec((0..SAMPLE.len(), 0..0x82_u8), 1..4),
        ) {
            let mut bytes = SAMPLE.as_bytes().to_vec();
            edits.into_iter().for_each(|(offset, byte)| bytes[offset] = byte);
            if let Err(fault) = parse(&bytes) {
                prop_assert!(fault.starts_with("line ") && !fault.contains(char::is_control));
            }
        }
    }
}
