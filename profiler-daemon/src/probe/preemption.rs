//! Whether the kernel preempts its own code. It then skips an fentry program, and in newer versions a
//! raw tracepoint's, for as long as a preempted task is inside it on that CPU.

use std::{fs, fs::File, io::Read, os::unix::fs::FileExt};

use flate2::read::GzDecoder;

pub struct Preemption {
    /// Where an operator can switch it. Lockdown closes this, and a container may lack it.
    switch: Option<File>,
    /// If it is built so that it can.
    is_possible: bool,
    at_boot: bool,
}

impl Preemption {
    pub fn read() -> Self {
        let text = |path: &str| fs::read_to_string(path).unwrap_or_default();
        let config = || {
            let mut config =
                text(&format!("/boot/config-{}", text("/proc/sys/kernel/osrelease").trim()));
            if let Ok(file) = File::open("/proc/config.gz") {
                config.clear();
                // With a part of it, the kernel is taken to preempt.
                let _ = GzDecoder::new(file).read_to_string(&mut config);
            }
            config
        };
        let switch = File::open("/sys/kernel/debug/sched/preempt").ok();
        let is_possible = text("/proc/sys/kernel/version").contains("PREEMPT");
        let at_boot = is_possible && switch.is_none() && at_boot(&text("/proc/cmdline"), &config());
        Self { switch, is_possible, at_boot }
    }

    /// `has_skipped` says that the kernel has skipped a hook which interrupts do not run.
    pub fn is_on(&self, has_skipped: bool) -> bool {
        let mut modes = [0; 64];
        match self.switch.as_ref().and_then(|file| file.read_at(&mut modes, 0).ok()) {
            Some(length) => is_chosen(&String::from_utf8_lossy(&modes[..length])),
            None => self.at_boot || self.is_possible && has_skipped,
        }
    }
}

const WITHOUT: [&str; 2] = ["none", "voluntary"];

/// The present mode stands in brackets.
fn is_chosen(modes: &str) -> bool {
    !WITHOUT.iter().any(|mode| modes.contains(&format!("({mode})")))
}

/// For a kernel that can preempt. Where in doubt, it does.
fn at_boot(command_line: &str, config: &str) -> bool {
    let has =
        |option: &str| config.lines().any(|line| line == format!("CONFIG_PREEMPT_{option}=y"));
    let options = command_line.split_whitespace().take_while(|&word| word != "--");
    match options.filter_map(|word| word.strip_prefix("preempt=")).last() {
        Some(mode) if has("DYNAMIC") || config.is_empty() => has("RT") || !WITHOUT.contains(&mode),
        _ => !has("NONE") && !has("VOLUNTARY"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_switch_names_the_mode_in_brackets() {
        let modes = [
            "(none) voluntary full\n",
            "none (voluntary) full ",
            "none voluntary (full)",
            "full (lazy)",
        ];
        assert_eq!(modes.map(is_chosen), [false, false, true, true]);
    }

    #[test]
    fn without_the_switch_the_command_line_and_then_the_build_decide() {
        let voluntary = "CONFIG_PREEMPT_VOLUNTARY=y\nCONFIG_PREEMPT_DYNAMIC=y\n";
        let lazy =
            "# CONFIG_PREEMPT_NONE is not set\nCONFIG_PREEMPT_LAZY=y\nCONFIG_PREEMPT_DYNAMIC=y\n";
        for (command_line, config, preempts) in [
            ("quiet", voluntary, false),
            ("preempt=none preempt=full", voluntary, true),
            ("quiet -- preempt=full", voluntary, false),
            ("quiet", lazy, true),
            ("preempt=none", lazy, false),
            ("preempt=none", "CONFIG_PREEMPT=y\n", true),
            ("preempt=voluntary", "", false),
            ("quiet", "", true),
        ] {
            assert_eq!(at_boot(command_line, config), preempts, "{command_line} {config}");
        }
    }
}
