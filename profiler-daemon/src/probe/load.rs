//! Making the maps and setting the constants, to fit this kernel and this node.

use std::{
    fs,
    os::{fd::AsFd, unix::fs::MetadataExt},
};

use aya::{
    Ebpf, EbpfLoader,
    maps::{HashMap, Map, MapData, MapError},
    programs::RawTracePoint,
};
use nix::{
    sys::resource::{RLIM_INFINITY, Resource, setrlimit},
    unistd::{SysconfVar, sysconf},
};
use profiler_common::{Group, capacity, events::DEPTH, hash, layout::Constants};

use super::{
    Error, Settings,
    btf::Kernel,
    builds::Build,
    memory::Plain,
    points::{SOURCE_FIELDS, WALK_FIELDS},
    syscalls,
};

/// Threads that can be tracked beyond those that have a slot.
pub const SPILLED_THREADS: u32 = 16_384;

/// Asynchronous requests that can be in flight at once.
pub const REQUESTS: u32 = 32_768;

/// With the same `seed`, tokens mean the same.
pub fn load(
    settings: &Settings,
    kernel: &Kernel,
    seed: u64,
    preempts: bool,
) -> Result<Ebpf, Error> {
    if !kernel.has_typed_task() {
        // Such a kernel counts maps as locked memory. If this fails and matters, making them fails too.
        let _ = setrlimit(Resource::RLIMIT_MEMLOCK, RLIM_INFINITY, RLIM_INFINITY);
    }
    let cpus =
        aya::util::nr_cpus().map_err(|(_, error)| Error::failed("count the CPUs")(error))? as u32;
    let cells = capacity::cells(cpus);
    let rules = cgroup_rules(settings, seed)?;
    let tells_sources =
        !settings.disabled.contains(&Group::Cache) && kernel.require(SOURCE_FIELDS).is_ok();
    let constants = Plain(Constants {
        seed,
        cells,
        host_namespace: host_namespace()?,
        watch_by_default: u32::from(watches_root(settings)),
        file_kinds: (settings.special_files.iter().chain(&[libc::S_IFREG, libc::S_IFDIR]))
            .fold(0, |all, kind| all | 1 << (kind >> 12)),
        compat_bit: syscalls::COMPAT_BIT,
        offsets: kernel.offsets()?,
        direct_flag: if tells_sources { libc::O_DIRECT as u32 } else { 0 },
        page_bytes: sysconf(SysconfVar::PAGE_SIZE)
            .ok()
            .flatten()
            .map_or(4096, |bytes| bytes as u32),
        pid_namespace: pid_namespace()?,
        walks: kernel.require(WALK_FIELDS).is_ok().into(),
        nofollow_flag: libc::O_NOFOLLOW as u32,
        syscalls: syscalls::table(&settings.disabled, |it| kernel.parameters(it).is_some()),
        may_skip: preempts.into(),
        padding: 0,
    });
    let mut loader = EbpfLoader::new();
    for (map, entries) in capacity::by_cpus(cpus) {
        loader.map_max_entries(map, entries);
    }
    loader
        .btf(None)
        .override_global("CONSTANTS", &constants, true)
        .map_max_entries("SPILLED", SPILLED_THREADS)
        .map_max_entries("REQUESTS", REQUESTS)
        .map_max_entries(
            "SITE_CALLS",
            if settings.sites.is_empty() { 1 } else { capacity::lru(16_384, cpus) },
        )
        .map_max_entries("CGROUP_RULES", rules.len().max(1) as u32);
    let mut load = |build: Build| {
        loader.load(&build.filled_in(kernel)?).map_err(Error::failed("make the BPF maps"))
    };
    let ebpf = match load(Build::Casting).ok().and_then(if_accepted) {
        Some(ebpf) => ebpf,
        None => load(if kernel.has_typed_task() { Build::Typed } else { Build::Untyped })?,
    };

    let mut map: HashMap<_, u64, u32> = open(&ebpf, "CGROUP_RULES")?;
    for (path, watch) in rules {
        map.insert(path, u32::from(watch), 0).map_err(Error::failed("store the cgroup rules"))?;
    }
    Ok(ebpf)
}

/// A kernel that has casts still refuses them if it does not compile programs. This small one has some.
fn if_accepted(mut ebpf: Ebpf) -> Option<Ebpf> {
    let trial: &mut RawTracePoint = ebpf.program_mut("task_free")?.try_into().ok()?;
    trial
        .load()
        .and_then(|()| trial.unload())
        .inspect_err(|error| tracing::debug!("not using casts: {error}"))
        .ok()?;
    Some(ebpf)
}

/// A handle on one of the maps.
pub fn open<T: TryFrom<Map, Error = MapError>>(ebpf: &Ebpf, name: &str) -> Result<T, Error> {
    Map::from_map_data(duplicate(ebpf, name)?)
        .and_then(T::try_from)
        .map_err(Error::failed("open a BPF map"))
}

/// The programs hold the number of a map's descriptor until they are loaded, so the original must stay in `ebpf`.
pub fn duplicate(ebpf: &Ebpf, name: &str) -> Result<MapData, Error> {
    let action = "open a BPF map";
    let Some(
        Map::Array(data)
        | Map::HashMap(data)
        | Map::LruHashMap(data)
        | Map::ProgramArray(data)
        | Map::Stack(data)
        | Map::RingBuf(data),
    ) = ebpf.map(name)
    else {
        return Err(Error::Failed { action, cause: format!("the probes have no {name}") });
    };
    let copy = data.fd().as_fd().try_clone_to_owned().map_err(Error::failed(action))?;
    MapData::from_fd(copy).map_err(Error::failed(action))
}

fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

/// The hash of each path, and whether to watch it.
fn cgroup_rules(settings: &Settings, seed: u64) -> Result<Vec<(u64, bool)>, Error> {
    let rule = |path: &String, watch| {
        let refuse = |reason| Error::Cgroup { path: path.clone(), reason };
        if !path.starts_with('/') || components(path).any(|name| name == "." || name == "..") {
            return Err(refuse(
                "give its path from the root, as /proc/PID/cgroup shows it on the host",
            ));
        }
        if components(path).count() > DEPTH {
            return Err(refuse("it is more than 32 levels deep; name one of its parents"));
        }
        let hash = hash::cgroup_path(seed, components(path).map(str::as_bytes));
        Ok((
            hash.ok_or_else(|| {
                refuse("a name in it is over 127 bytes long; name one of its parents")
            })?,
            watch,
        ))
    };
    let included = settings.cgroups.iter().map(|path| rule(path, true));
    included.chain(settings.excluded_cgroups.iter().map(|path| rule(path, false))).collect()
}

/// The root has no name to match, so its rule is the default.
fn watches_root(settings: &Settings) -> bool {
    let has_root = |paths: &[String]| paths.iter().any(|path| components(path).next().is_none());
    (settings.cgroups.is_empty() || has_root(&settings.cgroups))
        && !has_root(&settings.excluded_cgroups)
}

/// The host is where process 1 is, since a hardened service has a mount namespace of its own.
fn host_namespace() -> Result<u32, Error> {
    let namespace = fs::metadata("/proc/1/ns/mnt").or_else(|_| fs::metadata("/proc/self/ns/mnt"));
    Ok(namespace.map_err(Error::failed("find the host's mount namespace in /proc"))?.ino() as u32)
}

fn pid_namespace() -> Result<u32, Error> {
    let namespace = fs::metadata("/proc/self/ns/pid");
    Ok(namespace.map_err(Error::failed("find the daemon's pid namespace in /proc"))?.ino() as u32)
}

/// Whether this process may load tracing programs.
pub fn check_privileges() -> Result<(), Error> {
    const SYS_ADMIN: u32 = 21;
    let status = fs::read("/proc/self/status").map_err(Error::failed("read /proc/self/status"))?;
    let effective = String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok())
        .unwrap_or(0);
    let has = |capability: u32| effective >> capability & 1 != 0;
    let missing: Vec<_> = [("CAP_BPF", 39), ("CAP_PERFMON", 38)]
        .into_iter()
        .filter(|&(_, capability)| !has(capability) && !has(SYS_ADMIN))
        .map(|(name, _)| name)
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(Error::Privileges { missing: missing.join(" and ") })
    }
}
