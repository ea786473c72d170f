//! What a cgroup's files tell, on v2, hybrid and v1.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nix::unistd::{SysconfVar, sysconf};

use super::{number, text};

/// In one workload. What lies beyond is left out of its descriptors.
const MOST_FOLDERS: usize = 2048;
const MOST_PROCESSES: usize = 4096;

type Parse = fn(&str) -> Option<u64>;

/// The file that has a figure, among those that might.
struct Gauge(Option<(PathBuf, Parse)>);

impl Gauge {
    fn find(folders: &[PathBuf], files: &[(&str, Parse)]) -> Self {
        let candidates = folders.iter().flat_map(|folder| {
            files.iter().map(|&(name, parse)| Self(Some((folder.join(name), parse))))
        });
        candidates.into_iter().find(|it| it.read().is_some()).unwrap_or(Self(None))
    }

    fn read(&self) -> Option<u64> {
        let (path, parse) = self.0.as_ref()?;
        parse(&text(path)?)
    }
}

pub struct Cgroup {
    pub folder: PathBuf,
    gauges: [Gauge; 4],
    refaults: Gauge,
}

/// Each includes the cgroups below. Times are since the cgroup was made.
pub struct Reading {
    pub cpu_ns: Option<u64>,
    pub io_pressure_ns: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
}

impl Cgroup {
    /// From the folders of one path in each hierarchy that has it.
    pub fn new(folders: &[PathBuf]) -> Option<Self> {
        let plain: Parse = |text| text.trim().parse().ok();
        let cpu: Parse = |text| Some(number(text, "usage_usec ")? * 1000);
        let files: [&[_]; 4] = [
            &[("cpu.stat", cpu), ("cpuacct.usage", plain)],
            &[("io.pressure", pressure_ns)],
            &[("memory.current", plain), ("memory.usage_in_bytes", plain)],
            &[("memory.peak", plain), ("memory.max_usage_in_bytes", plain)],
        ];
        let folder = folders.first()?.clone();
        let refaults = Gauge::find(folders, &[("memory.stat", refault_bytes)]);
        Some(Self { folder, gauges: files.map(|files| Gauge::find(folders, files)), refaults })
    }

    /// Since the cgroup was made, and with those below it. It costs more than the rest together.
    pub fn refault_bytes(&self) -> Option<u64> {
        self.refaults.read()
    }

    pub fn read(&self) -> Reading {
        let [cpu_ns, io_pressure_ns, memory_bytes, peak_memory_bytes] =
            self.gauges.each_ref().map(Gauge::read);
        Reading { cpu_ns, io_pressure_ns, memory_bytes, peak_memory_bytes }
    }

    /// Those in it and below it, but not below a folder that `is_other`. None if it is gone.
    pub fn processes(&self, is_other: impl Fn(&Path) -> bool) -> Option<Vec<u32>> {
        let (mut folders, mut pids) = (vec![self.folder.clone()], Vec::new());
        for visited in 0..MOST_FOLDERS {
            let Some(folder) = folders.pop().filter(|_| pids.len() < MOST_PROCESSES) else { break };
            match fs::read_to_string(folder.join("cgroup.procs")) {
                Ok(list) => pids.extend(list.lines().filter_map(|pid| pid.parse::<u32>().ok())),
                Err(_) if visited == 0 => return None,
                Err(_) => {}
            }
            // A folder without others in it has two links.
            if fs::metadata(&folder).is_ok_and(|found| found.nlink() > 2) {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                let below = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
                folders.extend(below.map(|it| it.path()).filter(|it| !is_other(it)));
            }
        }
        pids.truncate(MOST_PROCESSES);
        Some(pids)
    }
}

fn refault_bytes(text: &str) -> Option<u64> {
    let keys = ["total_workingset_refault_file ", "workingset_refault_file "];
    let page_bytes = sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64;
    Some(keys.into_iter().find_map(|key| number(text, key))? * page_bytes)
}

fn pressure_ns(text: &str) -> Option<u64> {
    let some = text.lines().find(|line| line.starts_with("some "))?;
    Some(some.rsplit_once("total=")?.1.parse::<u64>().ok()? * 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_comes_from_the_hierarchy_that_has_it() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total=7\nfull avg10=0.00 total=5\n";
        for (at, name, text) in [
            (0, "io.pressure", pressure),
            (1, "cpu.stat", "nr_periods 0\n"),
            (1, "cpuacct.usage", "123\n"),
            (2, "memory.usage_in_bytes", "4096\n"),
        ] {
            fs::write(folders[at].path().join(name), text).unwrap();
        }
        let read = Cgroup::new(&folders.each_ref().map(|it| it.path().into())).unwrap().read();
        assert_eq!(
            [read.cpu_ns, read.io_pressure_ns, read.memory_bytes, read.peak_memory_bytes],
            [Some(123), Some(7000), Some(4096), None]
        );
    }
}
