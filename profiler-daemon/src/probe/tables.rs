//! The kernel's tables. Where it preempts its own code, the system calls that work on one would make
//! it skip hooks, so the program in `profiler-ebpf/src/errands.rs` does that.

use std::{
    collections::BTreeMap,
    mem::offset_of,
    sync::{Arc, Mutex, PoisonError, atomic::Ordering::SeqCst},
};

use aya::{
    Ebpf,
    maps::{HashMap, MapData, Stack},
    programs::{ProgramError, ProgramFd, RawTracePoint},
};
use profiler_common::errand::{Errand, table, verb};
use zerocopy::{FromBytes, IntoBytes};

use super::{
    commands,
    error::Error,
    load,
    memory::{Plain, Window},
};

pub trait Bytes: FromBytes + IntoBytes + Copy + 'static {}
impl<T: FromBytes + IntoBytes + Copy + 'static> Bytes for T {}

/// None where the system calls will do.
#[derive(Clone)]
pub struct Courier(Option<Arc<(ProgramFd, Mutex<Window<Errand>>)>>);

impl Courier {
    pub fn new(ebpf: &mut Ebpf, is_needed: bool) -> Result<Self, Error> {
        let Some(program) = ebpf.program_mut("run_errand").filter(|_| is_needed) else {
            return Ok(Self(None));
        };
        let loaded = || -> Result<_, ProgramError> {
            let program = <&mut RawTracePoint>::try_from(program)?;
            program.load()?;
            Ok(program.fd()?.try_clone()?)
        };
        let program = loaded().map_err(Error::failed("load a probe"))?;
        let errand = Window::new(&load::duplicate(ebpf, "ERRAND")?, 0, 1)?;
        Ok(Self(Some((program, errand.into()).into())))
    }

    /// The outer option is None if there is no courier, and the inner if the errand failed.
    fn run<V: Bytes>(
        &self,
        head: [u64; 3],
        mut key: impl Bytes,
        mut value: V,
    ) -> Option<Option<V>> {
        let (program, errand) = &**self.0.as_ref()?;
        let errand = errand.lock().unwrap_or_else(PoisonError::into_inner);
        let errand = errand.value(0);
        for (offset, bytes) in [
            (offset_of!(Errand, table), head.as_bytes()),
            (offset_of!(Errand, key), key.as_mut_bytes()),
            (offset_of!(Errand, value), value.as_mut_bytes()),
        ] {
            for (at, word) in (offset..).step_by(4).zip(bytes.as_chunks().0) {
                errand.u32(at).store(u32::from_ne_bytes(*word), SeqCst);
            }
        }
        let is_done =
            commands::run(program) && errand.u64(offset_of!(Errand, done)).load(SeqCst) != 0;
        Some(is_done.then(|| errand.copy(offset_of!(Errand, value))))
    }
}

pub struct Table<K, V> {
    map: HashMap<MapData, Plain<K>, Plain<V>>,
    /// One of [`table`].
    number: u64,
    courier: Courier,
}

impl<K: Bytes, V: Bytes> Table<K, V> {
    pub fn open(ebpf: &Ebpf, number: u64, courier: &Courier) -> Result<Self, Error> {
        let map = load::open(ebpf, table::NAMES[number as usize])?;
        Ok(Self { map, number, courier: courier.clone() })
    }

    pub fn get(&self, key: K) -> Option<V> {
        let got = self.courier.run([self.number, verb::GET, 0], key, V::new_zeroed());
        got.unwrap_or_else(|| Some(self.map.get(&Plain(key), 0).ok()?.0))
    }

    /// Returns false if the table is full, or the `flags` forbid it.
    pub fn put(&mut self, key: K, value: V, flags: u64) -> bool {
        match self.courier.run([self.number, verb::PUT, flags], key, value) {
            Some(done) => done.is_some(),
            None => self.map.insert(Plain(key), Plain(value), flags).is_ok(),
        }
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, key: K) -> bool {
        match self.courier.run([self.number, verb::REMOVE, 0], key, ()) {
            Some(done) => done.is_some(),
            None => self.map.remove(&Plain(key)).is_ok(),
        }
    }

    /// A copy. A walk starts again when its current entry is deleted, so it needs a bound.
    pub fn entries(&self, capacity: u32) -> BTreeMap<K, V>
    where
        K: Ord,
    {
        let keys = self.map.keys().take(2 * capacity as usize).flatten();
        keys.filter_map(|Plain(key)| Some((key, self.get(key)?))).collect()
    }
}

/// The indexes of cells or of tallies that the kernel may take.
pub struct FreeList {
    stack: Stack<MapData, u32>,
    /// One of [`table`].
    number: u64,
    courier: Courier,
}

impl FreeList {
    pub fn open(ebpf: &Ebpf, number: u64, courier: &Courier) -> Result<Self, Error> {
        let stack = load::open(ebpf, table::NAMES[number as usize])?;
        Ok(Self { stack, number, courier: courier.clone() })
    }

    pub fn capacity(&self) -> u32 {
        self.stack.capacity()
    }

    pub fn push(&mut self, index: u32) -> Result<(), Error> {
        let done = self.courier.run([self.number, verb::PUT, 0], (), u64::from(index));
        // If that has failed, this gives the cause.
        (done.flatten().map(drop).map_or_else(|| self.stack.push(index, 0), Ok))
            .map_err(Error::failed("add to a list of free counters"))
    }
}
