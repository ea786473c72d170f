//! What would make a uprobe hang or mislead, found before it is attached.

use std::{
    fs::File,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use object::{Object, ObjectSymbol, ReadCache, SymbolFlags, elf::STT_GNU_IFUNC};

#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("{path} is not a regular file; name a library or a program")]
    NotAFile { path: PathBuf },
    #[error(
        "{symbol} in {path} only chooses among several functions, once; name the one that it chooses"
    )]
    Chooser { symbol: String, path: PathBuf },
}

/// What else is wrong with the library or the symbol shows on attaching.
pub fn check(path: &Path, symbol: &str) -> Result<(), Unfit> {
    let Ok(file) = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) else {
        return Ok(());
    };
    if !file.metadata().is_ok_and(|found| found.is_file()) {
        return Err(Unfit::NotAFile { path: path.into() });
    }
    let bytes = ReadCache::new(file);
    let Ok(library) = object::File::parse(&bytes) else { return Ok(()) };
    let mut named =
        (library.dynamic_symbols().chain(library.symbols())).filter(|it| it.name() == Ok(symbol));
    let chooses =
        |flags| matches!(flags, SymbolFlags::Elf { st_info, .. } if st_info & 0xf == STT_GNU_IFUNC);
    match named.any(|it| chooses(it.flags())) {
        true => Err(Unfit::Chooser { symbol: symbol.into(), path: path.into() }),
        false => Ok(()),
    }
}
