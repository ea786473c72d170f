//! An NFS filesystem goes by the FSID that its server gave it. The path that was mounted does not
//! tell where an export begins, and differs between versions 3 and 4.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    path::Path,
};

use crate::{identity::mountinfo, sighting::Device};

pub fn name(root: &Path, device: Device) -> Option<String> {
    // Each network namespace has its own list, and the daemon's need not be the host's.
    ["proc/1/net/nfsfs/volumes", "proc/fs/nfsfs/volumes"].iter().find_map(|file| {
        let volumes = fs::read_to_string(root.join(file)).ok()?;
        volumes.lines().find_map(|line| name_in(line, device))
    })
}

/// From a line of the columns `NV SERVER PORT DEV FSID FSC`, if it is that device's.
fn name_in(line: &str, device: Device) -> Option<String> {
    let columns: Vec<_> = line.split_whitespace().collect();
    let [_, server, _, its_device, fsid, ..] = columns[..] else { return None };
    if mountinfo::device(its_device.as_bytes())? != device {
        return None;
    }
    let (major, minor) = fsid.split_once(':')?;
    let [major, minor] = [major, minor].map(|it| u64::from_str_radix(it, 16).ok());
    let (major, minor) = (major?, minor?);
    match from_uuid(major, minor) {
        Some(id) => Some(format!("{id:016x}")),
        // Not the port, which differs between TCP and RDMA.
        None => Some(format!("{}:{major:x}.{minor:x}", address(server)?)),
    }
}

/// The FSID as version 3 has it, if it seems made from a UUID and so is unique among servers.
fn from_uuid(major: u64, minor: u64) -> Option<u64> {
    let is_wide = |half| half > u64::from(u32::MAX);
    let id = match minor {
        0 => major,
        // Version 4 has the whole UUID. For version 3, Linux folds it as two little-endian words.
        _ if is_wide(major) && is_wide(minor) => (major ^ minor).swap_bytes(),
        _ => return None,
    };
    // Counters and device numbers are padded with such bytes. One UUID in 38,000 has three.
    let padding = id.to_be_bytes().into_iter().filter(|byte| matches!(byte, 0 | 0xff)).count();
    (padding < 3).then_some(id)
}

fn address(hex: &str) -> Option<IpAddr> {
    match hex.len() {
        8 => Some(Ipv4Addr::from_bits(u32::from_str_radix(hex, 16).ok()?).into()),
        32 => Some(Ipv6Addr::from_bits(u128::from_str_radix(hex, 16).ok()?).to_canonical()),
        _ => None,
    }
}
