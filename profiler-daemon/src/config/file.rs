//! Reads the TOML file, and turns whatever is wrong with it into one line of advice.

use std::{fs::File, io::Read, path::Path};

use anyhow::{anyhow, ensure};
use serde::de::DeserializeOwned;

const MAX_BYTES: usize = 1 << 20;

pub fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| anyhow!("cannot read {name}: {error}; give --config a readable file"))?;
    ensure!(bytes.len() <= MAX_BYTES, "{name} is over 1 MiB; give --config a TOML file");
    parse(&bytes).map_err(|fault| anyhow!("{name}, {fault}"))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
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
    use profiler_records::counts::Op;
    use proptest::{
        prelude::*,
        test_runner::{Config as Runs, RngSeed},
    };

    use crate::{
        config::Config,
        probe::{Group, MAX_SITES, Site, Target},
    };

    fn parse(bytes: &[u8]) -> Result<Config, String> {
        super::parse(bytes)
    }

    const SAMPLE: &str = include_str!("../../../deploy/iolens.toml");

    /// The sample file with its probes, which are comments there, switched on.
    fn with_examples() -> String {
        let (head, examples) = SAMPLE.split_at(SAMPLE.find("# [[probe]]").unwrap());
        head.to_owned() + &examples.replace("# ", "")
    }

    #[test]
    fn a_probe_is_named_for_its_function_or_symbol_unless_it_has_a_name() {
        let sites = parse(with_examples().as_bytes()).unwrap().probe_settings().sites;
        let path = "/usr/lib64/libhdf5.so".into();
        let expected = [
            ("H5Dwrite", Target::Library { path, symbol: "H5Dwrite".into() }),
            ("nfs_flush", Target::Kernel { function: "nfs_file_flush".into() }),
        ];
        assert_eq!(sites, expected.map(|(name, target)| Site { name: name.into(), target }));
    }

    #[test]
    fn the_probe_after_the_last_that_fits_is_refused() {
        let probes = |count| (0..count).map(|n| format!("[[probe]]\nfunction = 'f{n}'\n"));
        let load = |count: usize| parse(String::from_iter(probes(count)).as_bytes());
        assert_eq!(load(MAX_SITES).unwrap().probe_settings().sites[15].name, "f15");
        let fault = load(MAX_SITES + 1).unwrap_err();
        assert!(fault.starts_with("line 33: ") && fault.contains("at most 16"), "{fault}");
    }

    #[test]
    fn disabled_groups_and_vouched_types_reach_the_sampler() {
        let text = b"[hooks]\ndisabled = ['fault']\n[cache]\nfstypes = ['lustre']";
        let settings = parse(text).unwrap().sampler_settings();
        assert_eq!(settings.probe.disabled, [Group::Fault]);
        assert_eq!(settings.tuning.vouched_fstypes, ["lustre"]);
    }

    #[test]
    fn the_sample_file_holds_the_defaults() {
        assert_eq!(parse(SAMPLE.as_bytes()), Ok(Config::default()));
    }

    #[test]
    fn the_sample_file_has_every_key() {
        let sample = with_examples();
        let tables = sample.lines().filter(|line| line.starts_with('['));
        for table in tables.chain([""]) {
            // The complaint about an unknown key lists the known ones.
            let fault = parse(format!("{table}\nx = 1").as_bytes()).unwrap_err();
            for key in fault.split_once("expected").unwrap().1.split('`').skip(1).step_by(2) {
                let is_table = sample.contains(&format!("[{key}]\n")) || key == "probe";
                assert!(is_table || sample.contains(&format!("\n{key} = ")), "{key}");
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
        let (ldms, _) = parse(text).unwrap().ldms_settings().unwrap();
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
            ("attach = 'uprobe'", 1, r#""auto", "fentry", "kprobe" or "tracepoint""#),
            ("cgroup = '/a'", 1, "a list in [square brackets]"),
            ("cgroup = [\n'/a',\n'b',\n]", 3, "/proc/PID/cgroup"),
            ("limits = 5", 1, "a table"),
            ("[limits]\nseries = 0", 2, "from 1 to"),
            ("[metrics]\nall_buckets = 'yes'", 2, "expected a boolean"),
            ("[producer]\nsampler_ops = ['reed']", 2, r#"one of "read", "write""#),
            ("[hooks]\ndisabled = ['uring']", 2, r#"one of "read_write", "vectored""#),
            ("[cache]\nfstypes = ['a,b']", 2, "as in /proc/mounts"),
            ("[gpus]\nlibrary = './nvml.so'", 2, "an absolute path"),
            ("\n[probe]\nfunction = 'f'", 2, "double brackets"),
            ("[[probe]]\nfunction = 'f'\n[[probe]]\nsymbol = 's'", 3, "both `library` and"),
            ("[[probe]]\nfunction = 'f'\nlibrary = '/l'\nsymbol = 's'", 1, "either `function`"),
            ("[[probe]]\nfunction = 'f'\n[[probe]]\nfunction = 'f'", 3, "another `name`"),
            ("[[probe]]\nsymbol = 's'\nlibrary = 'libc.so'", 3, "an absolute path"),
            ("[[probe]]\nfunction = ''", 2, "a function's name"),
            ("[[probe]]\nfunction = 'f'\nname = 'a b'", 1, "a `name` of 1 to 127"),
            ("[[probe]]\nfunctoin = 'f'", 2, "unknown key `functoin`"),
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
