//! Shows a folder as storage across a network would: each request takes a round trip, and its bytes take time.
//! `cargo xtask corpus` runs it as `slowfs MODEL FOLDER MOUNT-POINT`, and it serves until it is unmounted.

mod server;
mod tree;

use std::env;

use anyhow::{Result, bail};
use fuser::Config;

use crate::server::{Model, Server};
use crate::tree::Tree;

fn main() -> Result<()> {
    let [_, model, folder, point] = &Vec::from_iter(env::args())[..] else {
        bail!("usage: slowfs MODEL FOLDER MOUNT-POINT");
    };
    let usual = Model { is_cached: false, bytes_per_second: 100e6, quota: None, failing: None };
    let model = match model.as_str() {
        "network" => Model { is_cached: true, ..usual },
        "uncached" => usual,
        "quota" => Model { quota: Some(64 << 20), ..usual },
        "failing" => Model { bytes_per_second: f64::INFINITY, failing: Some("logs"), ..usual },
        _ => bail!("unknown model {model:?}"),
    };
    let mut config = Config::default();
    // More than any program has requests under way, so that their delays overlap.
    config.n_threads = Some(16);
    Ok(fuser::mount(Server { model, tree: Tree::new(folder.into()) }, point, &config)?)
}
