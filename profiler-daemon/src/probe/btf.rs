//! What the running kernel says of its own structures and functions.

use std::path::Path;

use btf_rs::{Btf, Struct, Type};
use profiler_common::Field;

use super::Error;

const PATH: &str = "/sys/kernel/btf/vmlinux";
/// Filesystems with fields of their own. One that is a module has them only while it is loaded.
const MODULES: [&str; 2] = ["xfs", "overlay"];

/// Whether the kernel describes every structure that the probes read.
pub fn check_btf() -> Result<(), Error> {
    Kernel::read()?.offsets().map(drop)
}

/// The kernel itself, and those of [`MODULES`] that it describes apart.
pub struct Kernel(Btf, Vec<Kernel>);

impl Kernel {
    pub fn read() -> Result<Self, Error> {
        let failed = |cause: String| Error::NoBtf { path: PATH, cause };
        let bytes = std::fs::read(PATH).map_err(|error| failed(error.to_string()))?;
        let own = Btf::from_bytes(&bytes).map_err(|error| failed(error.to_string()))?;
        let modules = MODULES.iter().filter_map(|module| {
            let bytes = std::fs::read(Path::new(PATH).with_file_name(module)).ok()?;
            Some(Self(Btf::from_split_bytes(&bytes, &own).ok()?, Vec::new()))
        });
        let modules = modules.collect();
        Ok(Self(own, modules))
    }

    /// The same description, in the form in which aya finds functions.
    pub fn for_aya() -> Result<aya::Btf, Error> {
        aya::Btf::from_sys_fs()
            .map_err(|error| Error::NoBtf { path: PATH, cause: error.to_string() })
    }

    fn offset(&self, field: Field) -> Option<u32> {
        (field.paths().iter().filter_map(|path| self.locate(path)))
            .find(|&(_, size)| field.size() == 0 || Some(field.size()) == size)
            .and_then(|(offset, _)| offset.try_into().ok())
            .or_else(|| self.1.iter().find_map(|module| module.offset(field)))
    }

    /// Fails if the kernel lacks one of the fields.
    pub fn require(&self, fields: &[Field]) -> Result<(), Error> {
        let missing = fields.iter().find(|&&field| self.offset(field).is_none());
        missing.map_or(Ok(()), |field| Err(Error::Field { field: field.paths().join(" or ") }))
    }

    /// 0 for a field that is missing, if the probes can do without it.
    pub fn offsets(&self) -> Result<[u32; Field::COUNT.next_multiple_of(2)], Error> {
        let mut offsets = [0; _];
        for field in Field::ALL {
            match self.offset(field) {
                Some(offset) => offsets[field as usize] = offset,
                None if field.is_essential() => self.require(&[field])?,
                None => {}
            }
        }
        Ok(offsets)
    }

    /// The number of a function's parameters, unless the kernel has no such function.
    pub fn parameters(&self, function: &str) -> Option<usize> {
        self.0.resolve_types_by_name(function).ok()?.iter().find_map(|found| {
            let Type::Func(function) = found else { return None };
            let Type::FuncProto(prototype) = self.0.resolve_chained_type(function).ok()? else {
                return None;
            };
            Some(prototype.parameters.len())
        })
    }

    /// The number by which the verifier knows a type or a function.
    pub fn id(&self, name: &str) -> Option<u32> {
        let is_whole = |&id: &u32| {
            matches!(self.0.resolve_type_by_id(id), Ok(Type::Struct(_) | Type::Func(_)))
        };
        self.0.resolve_ids_by_name(name).ok()?.into_iter().find(is_whole)
    }

    fn has_type(&self, name: &str) -> bool {
        self.0.resolve_types_by_name(name).is_ok_and(|found| !found.is_empty())
    }

    pub fn has_typed_task(&self) -> bool {
        self.has_type("btf_bpf_get_current_task_btf")
    }

    /// Until tracepoints that may sleep brought this structure, all of them ran with preemption off.
    pub fn may_preempt_tracepoints(&self) -> bool {
        self.has_type("tracepoint_ext")
    }

    /// Fails unless events are laid out as the probes expect. A program can read one only at fixed offsets.
    pub fn require_events(&self) -> Result<(), Error> {
        self.require(&[
            Field::TaskChildren,
            Field::TaskLastChild,
            Field::TaskSibling,
            Field::TaskState,
        ])?;
        let places =
            [("sys_enter.id", 8), ("sys_exit.ret", 16), ("sched_process_exec.old_pid", 16)];
        places.into_iter().try_for_each(|(member, offset)| {
            let field = format!("trace_event_raw_{member}");
            let is_there = self.locate(&field).is_some_and(|found| found.0 == offset);
            if is_there { Ok(()) } else { Err(Error::Field { field }) }
        })
    }

    /// The offset of `structure.member.member`, and the member's size if it has a plain one.
    fn locate(&self, path: &str) -> Option<(usize, Option<usize>)> {
        let (structure, members) = path.split_once('.')?;
        // Unrelated structures can share a name; the one meant is the one with these members.
        self.0.resolve_types_by_name(structure).ok()?.into_iter().find_map(|start| {
            let (offset, end) =
                members.split('.').try_fold((0, start), |(offset, outer), name| {
                    let (inner_offset, inner) = self.step(&outer, name)?;
                    Some((offset + inner_offset, inner))
                })?;
            Some((offset, size_of(&end)))
        })
    }

    fn step(&self, outer: &Type, name: &str) -> Option<(usize, Type)> {
        match outer {
            Type::Struct(structure) | Type::Union(structure) => self.member(structure, name),
            Type::Array(array) => {
                let element = self.plain(self.0.resolve_chained_type(array).ok()?)?;
                Some((name.parse::<usize>().ok()? * size_of(&element)?, element))
            }
            _ => None,
        }
    }

    /// Looks inside members without a name too, as C does.
    fn member(&self, structure: &Struct, name: &str) -> Option<(usize, Type)> {
        structure.members.iter().find_map(|member| {
            let own_name = self.0.resolve_name(member).unwrap_or_default();
            if !(own_name.is_empty() || own_name == name)
                || member.bitfield_size().is_some_and(|bits| bits > 0)
            {
                return None;
            }
            let inner = self.plain(self.0.resolve_chained_type(member).ok()?)?;
            let (offset, found) =
                if own_name.is_empty() { self.step(&inner, name)? } else { (0, inner) };
            Some((member.bit_offset() as usize / 8 + offset, found))
        })
    }

    /// The type under its aliases and qualifiers.
    fn plain(&self, found: Type) -> Option<Type> {
        match found {
            Type::Typedef(_)
            | Type::Const(_)
            | Type::Volatile(_)
            | Type::Restrict(_)
            | Type::TypeTag(_) => {
                self.plain(self.0.resolve_chained_type(found.as_btf_type()?).ok()?)
            }
            plain => Some(plain),
        }
    }
}

fn size_of(found: &Type) -> Option<usize> {
    match found {
        Type::Int(integer) => Some(integer.size()),
        Type::Ptr(_) => Some(8),
        Type::Enum(enumeration) => Some(enumeration.size()),
        Type::Struct(structure) | Type::Union(structure) => Some(structure.size()),
        _ => None,
    }
}
