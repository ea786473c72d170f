//! Tests of naming, from a sighting to a workload, under a replaced root.

use std::{
    thread,
    time::{Duration, Instant},
};

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came to pass");
        thread::sleep(Duration::from_millis(1));
    }
}
