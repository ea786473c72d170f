//! Every source of gauges. A new one is a file here, and its place in the list.

mod cpu;
mod descriptors;
mod limits;
mod memory;
mod pressure;
mod refaults;

use super::source::Source;

pub const ALL: &[Source] =
    &[cpu::read, descriptors::read, limits::read, memory::read, pressure::read, refaults::read];

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::gauges::source::Subject;

    #[test]
    fn each_figure_comes_from_the_hierarchy_that_has_it() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total=7\nfull avg10=0.00 total=5\n";
        for (at, name, text) in [
            (0, "io.pressure", pressure),
            (1, "cpu.stat", "nr_periods 0\n"),
            (1, "cpuacct.usage", "123\n"),
            (
                2,
                "memory.stat",
                "total_cache 5\ntotal_rss 4096\ntotal_shmem 0\ntotal_mapped_file 0\n",
            ),
        ] {
            fs::write(folders[at].path().join(name), text).unwrap();
        }
        let folders = &folders.each_ref().map(|it| it.path().into());
        let readings = ALL.iter().flat_map(|read| read(&Subject { folders, ..Subject::default() }));
        assert_eq!(
            Vec::from_iter(readings.map(|it| format!("{} {}", it.gauge, it.value))).join(", "),
            "cpu_ns 123, memory_bytes 4096, cache_bytes 5, io_pressure_ns 7000"
        );
    }
}
