//! The library of `nvml.c`, and the cards that it shows.

use std::{fs, path::PathBuf};

use crate::harness::{Mount, Run, command};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/gpus/nvml.c");

pub struct Driver {
    pub folder: Mount,
}

/// While it lasts, a call to the driver sleeps in the kernel, and no signal ends that.
pub struct Hang<'a>(&'a Driver);

impl Driver {
    /// It has one idle card. Only on ext4 can it hang.
    pub fn on(folder: Mount) -> Self {
        let new = Self { folder };
        let mut cc = command("cc", &["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", SOURCE]);
        cc.arg(format!("-DFOLDER={:?}", &*new.folder)).arg("-o").arg(new.library()).succeeds();
        // What a process on a card has open.
        fs::write(new.folder.join("nvidiactl"), "").unwrap();
        new.show(&["0 60000"]);
        new
    }

    pub fn library(&self) -> PathBuf {
        self.folder.join("libnvidia-ml.so.1")
    }

    pub fn config(&self) -> String {
        format!("[gpus]\nlibrary = {:?}\n", self.library())
    }

    /// Each line is a card, as `nvml.c` describes.
    pub fn show(&self, cards: &[&str]) {
        fs::write(self.folder.join("next"), cards.join("\n")).unwrap();
        fs::rename(self.folder.join("next"), self.folder.join("cards")).unwrap();
    }

    pub fn was_called(&self) -> bool {
        self.folder.join("calls").exists()
    }

    pub fn hang(&self) -> Hang<'_> {
        command("fsfreeze", &["--freeze"]).arg(&*self.folder).succeeds();
        Hang(self)
    }
}

impl Drop for Hang<'_> {
    fn drop(&mut self) {
        command("fsfreeze", &["--unfreeze"]).arg(&*self.0.folder).succeeds();
    }
}
