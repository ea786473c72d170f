//! The builds of the probes, and filling in their blanks for the running kernel.

use object::{Object, ObjectSection, SectionKind};
use profiler_common::{Field, blanks};

use super::{btf::Kernel, error::Error};

/// How the probes read the kernel's memory. The first costs least, and needs most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// By plain loads.
    Casting,
    /// By plain loads where the verifier knows a pointer's type, and else by a helper.
    Typed,
    Untyped,
}

const LOAD: u8 = 0x61;
/// The bits of an operation's code that give a load's size.
const SIZE: u8 = 0x18;
const MOVE: u8 = 0xb7;
const CALL: u8 = 0x85;
/// In the byte of the registers: a call is of a kernel function, and not of a helper.
const OF_FUNCTION: u8 = 2 << 4;

impl Build {
    pub fn object(self) -> &'static [u8] {
        match self {
            Self::Casting => include_bytes!(env!("IOLENS_CASTING_PROBES")),
            Self::Typed => include_bytes!(env!("IOLENS_TYPED_PROBES")),
            Self::Untyped => include_bytes!(env!("IOLENS_UNTYPED_PROBES")),
        }
    }

    pub fn filled_in(self, kernel: &Kernel) -> Result<Vec<u8>, Error> {
        let (offsets, mut object) = (kernel.offsets()?, self.object().to_vec());
        let id = |name| {
            let id = kernel.id(name).ok_or_else(|| Error::Field { field: name.into() })?;
            Ok::<_, Error>(id.to_le_bytes())
        };
        let ids = match self {
            Self::Casting => [(blanks::CAST, "bpf_rdonly_cast")]
                .into_iter()
                .chain(blanks::TYPES)
                .map(|(blank, name)| Ok((blank, id(name)?)))
                .collect(),
            _ => Ok::<Vec<_>, Error>(Vec::new()),
        }?;
        for code in self.code()? {
            for [operation, registers, rest @ ..] in object[code].as_chunks_mut::<8>().0 {
                let (offset, number) = rest.split_at_mut(2);
                if *operation & !SIZE == LOAD {
                    if let Some(field) = field_at(i16::from_le_bytes([offset[0], offset[1]])) {
                        let found = i16::try_from(offsets[field as usize]);
                        let too_far = |_| Error::Field { field: field.paths().join(" or ") };
                        offset.copy_from_slice(&found.map_err(too_far)?.to_le_bytes());
                    }
                } else if [MOVE, CALL].contains(operation)
                    && let Some((_, id)) = ids.iter().find(|it| it.0.to_le_bytes() == *number)
                {
                    number.copy_from_slice(id);
                    *registers |= if *operation == CALL { OF_FUNCTION } else { 0 };
                }
            }
        }
        Ok(object)
    }

    /// Where in the object its instructions lie.
    fn code(self) -> Result<Vec<std::ops::Range<usize>>, Error> {
        let file = object::File::parse(self.object()).map_err(Error::failed("read the probes"))?;
        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        Ok(code
            .filter_map(|it| it.file_range())
            .map(|(at, size)| at as usize..(at + size) as usize)
            .collect())
    }
}

fn field_at(offset: i16) -> Option<Field> {
    let place = usize::try_from(offset.checked_sub(blanks::offset(Field::ALL[0]))?).ok()? / 8;
    Field::ALL.get(place).copied().filter(|&field| blanks::offset(field) == offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_has_left_every_blank_offset_in_a_load() {
        let blank = |number| (blanks::offset(Field::ALL[0]).into()..-0x6000).contains(&number);
        for build in [Build::Casting, Build::Typed] {
            let code = build.code().unwrap().into_iter().map(|it| &build.object()[it]);
            let mut loads = 0;
            for &[operation, _, a, b, ref number @ ..] in code.flat_map(|it| it.as_chunks::<8>().0)
            {
                let offset = i16::from_le_bytes([a, b]);
                assert!(!blank(i32::from_le_bytes(*number)), "{operation:#x} in {build:?}");
                assert_eq!(
                    blank(offset.into()),
                    operation & !SIZE == LOAD && field_at(offset).is_some()
                );
                loads += usize::from(blank(offset.into()));
            }
            assert!(loads > 100, "{loads}");
        }
    }
}
