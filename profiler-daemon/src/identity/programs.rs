//! The name of the program behind a command line. A script goes by its own, not by its interpreter's.

use super::text;

/// How an interpreter's command line is read. Its script is the first word that is not an option or an option's value.
struct Interpreter {
    /// Without a version.
    names: &'static [&'static str],
    /// The letters of the options after which there is no script.
    inline: &'static str,
    /// The options whose value is a word of its own.
    valued: &'static [&'static str],
    /// The letters of the options whose value can follow in the same word.
    joined: &'static str,
}

const fn interpreter(
    names: &'static [&'static str],
    inline: &'static str,
    valued: &'static [&'static str],
) -> Interpreter {
    Interpreter { names, inline, valued, joined: "" }
}

const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "zsh", "ksh", "csh", "tcsh", "fish"];

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        joined: "WXm",
        ..interpreter(&["python", "pypy", "platform-python"], "c", &["-W", "-X"])
    },
    interpreter(SHELLS, "cs", &["-o", "+o", "-O", "+O", "--rcfile", "--init-file"]),
    Interpreter {
        joined: "IMmr",
        ..interpreter(&["perl", "ruby", "lua", "luajit"], "eE", &["-I", "-r"])
    },
    interpreter(&["node", "nodejs"], "ep", &["-r", "--require"]),
    interpreter(&["julia"], "eE", &["-t", "-p", "-J", "-L", "--threads", "--procs"]),
    interpreter(&["Rscript", "tclsh", "octave", "octave-cli"], "e", &[]),
    interpreter(&["php"], "r", &["-c", "-d"]),
    interpreter(
        &["java"],
        "",
        &[
            "-cp",
            "-classpath",
            "--class-path",
            "-p",
            "--module-path",
            "--add-opens",
            "--add-modules",
        ],
    ),
];

/// `before` is the name that the process had, or its maker.
pub fn name(arguments: &[u8], before: &str) -> String {
    if let Some(name) = in_title(arguments) {
        return text::bounded(text::label(name), text::MAX_NAME_BYTES);
    }
    let words = arguments.split_inclusive(|&byte| byte == 0).filter_map(|it| it.strip_suffix(&[0]));
    let words = Vec::from_iter(words.map(text::label));
    let words = Vec::from_iter(words.iter().map(String::as_str));
    // Python starts its workers by a line of code, where it does not fork them.
    let is_worker = words.iter().any(|word| word.starts_with("from multiprocessing."));
    if is_worker && !before.is_empty() {
        return before.into();
    }
    text::bounded(of_command(&words).unwrap_or_default().into(), text::MAX_NAME_BYTES)
}

/// A process can write a title such as `slurmstepd: [7.batch]` over its arguments, and past their end.
fn in_title(arguments: &[u8]) -> Option<&[u8]> {
    let end = arguments.iter().position(|byte| b":/\0".contains(byte))?;
    (end > 0 && arguments[end..].starts_with(b": ")).then(|| &arguments[..end])
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or_default()
}

fn of_command<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (first, rest) = words.split_first()?;
    // A login shell's begins with a dash.
    let own = last_name(first).trim_start_matches('-');
    let script = match own.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.') {
        // As in `#!/usr/bin/env python3`.
        "env" => (rest.iter().position(|it| !it.contains('=')))
            .filter(|&at| !rest[at].starts_with('-'))
            .and_then(|at| of_command(&rest[at..])),
        // As `Rscript` starts it.
        "R" => rest.iter().find_map(|it| it.strip_prefix("--file=")).map(last_name),
        family => (INTERPRETERS.iter().find(|it| it.names.contains(&family)))
            .and_then(|it| it.script(rest)),
    };
    script.filter(|name| !name.is_empty()).or(Some(own))
}

impl Interpreter {
    /// A module after Python's `-m` is found as a script is, and so is Java's archive or class.
    fn script<'a>(&self, words: &[&'a str]) -> Option<&'a str> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some(letters) = word.strip_prefix(['-', '+']) else { return Some(last_name(word)) };
            // A long word after one dash is an option with its value, as in `-Wonce` or `-Mstrict`.
            let is_short = letters.bytes().all(|it| it.is_ascii_alphanumeric())
                && !(letters.len() > 2 && letters.starts_with(|it| self.joined.contains(it)));
            let is_inline = is_short && letters.contains(|it| self.inline.contains(it))
                || matches!(letters, "-eval" | "-print" | "-command");
            if letters.is_empty() || is_inline {
                return None;
            }
            // As in `-euo pipefail`.
            let ends_cluster = |option: &str| {
                is_short
                    && letters.len() <= 4
                    && option.len() == 2
                    && letters.ends_with(&option[1..])
            };
            if self.valued.iter().any(|option| option == word || ends_cluster(option)) {
                words.next();
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    fn named(line: &str) -> String {
        name(format!("{}\0", line.replace(' ', "\0").replace('_', " ")).as_bytes(), "maker")
    }

    #[test]
    fn a_script_goes_by_its_own_name() {
        for (line, expected) in [
            ("/usr/bin/dd if=a", "dd"),
            ("-bash", "bash"),
            ("python3.11 -u -W ignore /home/a/train.py --epochs 3", "train.py"),
            ("python3 -Wonce -X importtime train.py", "train.py"),
            ("python -m torch.distributed.run train.py", "torch.distributed.run"),
            ("python3 -c print(1) x.py", "python3"),
            ("python3 -ISc print(1)", "python3"),
            ("python3 - x", "python3"),
            ("ruby -rset fit.rb", "fit.rb"),
            ("python3 -B -c from_multiprocessing.spawn_import_main", "maker"),
            ("/usr/bin/env A=1 python3 ./load.py", "load.py"),
            ("env -u A", "env"),
            ("/bin/bash -euo pipefail ./step.sh", "step.sh"),
            ("bash --norc -- step.sh", "step.sh"),
            ("/bin/sh -ec ls", "sh"),
            ("perl -w -I lib /opt/align.pl", "align.pl"),
            ("perl -0777ne print x", "perl"),
            ("node --eval login(1)", "node"),
            ("java -verbose -ea Main", "Main"),
            ("/usr/lib/R/bin/exec/R --no-echo --file=/a/fit.R", "fit.R"),
            ("java -Xmx4g -jar /opt/picard.jar Sort", "picard.jar"),
            ("java -cp a:b org.Main", "org.Main"),
            ("shuf x", "shuf"),
        ] {
            assert_eq!(named(line), expected, "{line}");
        }
    }

    #[test]
    fn a_word_that_was_cut_short_is_no_name() {
        assert_eq!(name(b"python3\0/home/a/tra", ""), "python3");
    }

    #[test]
    fn a_title_goes_by_its_first_word_even_if_it_was_cut_short() {
        assert_eq!(name(b"slurmstepd: [7.0]\0\0\0\0", ""), "slurmstepd");
        assert_eq!(name(b"slurmstepd: [1234567.", ""), "slurmstepd");
        assert_eq!(name(b"sshd: ann@pts/0\0", ""), "sshd");
        assert_eq!(name(b"/opt/a: b/solver\0", ""), "solver");
    }

    const PIECES: &[&[u8]] = &[
        b"env\0",
        b"bash\0",
        b"-",
        b"o",
        b"\0",
        b"/",
        b"\xff",
        "é".as_bytes(),
        b"=",
        b": ",
        &[b'x'; 200],
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_bytes_give_a_bounded_name(pieces in vec(select(PIECES), 0..12)) {
            let name = name(&pieces.concat(), "");
            prop_assert!(name.len() <= text::MAX_NAME_BYTES && !name.contains(['/', '\0']));
        }
    }
}
