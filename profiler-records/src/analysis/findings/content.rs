//! What a file holds, as far as its name tells. Contents are never read.

/// The files that SQLite keeps beside a database.
const COMPANIONS: [&str; 3] = ["-journal", "-wal", "-shm"];
const DATABASES: &str = "db db3 sqlite sqlite3";
const ARRAYS: &str = "h5 hdf5 hdf he5 h5ad loom nxs nc nc4 cdf netcdf";
const CODE: &str = "py pyc pyi so h hpp hxx tcc mod pm rb jl ji rdb rdx js jar class sh";
/// Folders that hold an environment's packages.
const PACKAGES: [&str; 4] = ["site-packages", "dist-packages", "node_modules", "site-library"];
const SYSTEM: [&str; 7] = ["/usr/", "/lib/", "/lib64/", "/bin/", "/etc/", "/proc/", "/sys/"];
/// To these programs, code is data like any other.
const TREE_WALKERS: &str = "tar bsdtar cp mv rm rsync scp git find du ls grep rg cat zip unzip cpio \
    chmod chown md5sum sha256sum mksquashfs diff wc";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn has_ending(path: &str, endings: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| is_among(endings, ending))
}

/// The database whose journal it is.
pub fn database_of(path: &str) -> Option<&str> {
    COMPANIONS.iter().find_map(|it| path.strip_suffix(it))
}

pub fn is_database(path: &str) -> bool {
    has_ending(path, DATABASES) || database_of(path).is_some()
}

/// HDF5 or NetCDF.
pub fn is_chunked(path: &str) -> bool {
    has_ending(path, ARRAYS)
}

/// The folder of packages that it is, or lies in.
pub fn environment_of(path: &str) -> Option<&str> {
    PACKAGES.iter().find_map(|name| {
        let end = path.find(&format!("/{name}"))? + 1 + name.len();
        path[end..].chars().next().is_none_or(|next| next == '/').then(|| &path[..end])
    })
}

/// Whether it is or lies in a folder that holds only software.
pub fn is_among_software(path: &str) -> bool {
    let marks = ["/__pycache__", "/lib/python", "/lib64/python", "/usr/include", "/usr/lib"];
    environment_of(path).is_some() || marks.iter().any(|it| path.contains(it))
}

pub fn is_code(path: &str) -> bool {
    has_ending(path, CODE) || path.contains(".so.") || is_among_software(path)
}

pub fn is_of_the_system(path: &str) -> bool {
    SYSTEM.iter().any(|it| path.starts_with(it))
}

pub fn walks_trees(program: &str) -> bool {
    is_among(TREE_WALKERS, program)
}
