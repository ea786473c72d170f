//! The closed sets that calls are sorted into. Their names are public, as labels and in LDMS sets.

macro_rules! kind {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $kind {
            $($variant,)+
        }

        impl $kind {
            pub const COUNT: usize = [$($name,)+].len();
            /// Every value, in the order of `value as usize`.
            pub const ALL: [Self; Self::COUNT] = [$(Self::$variant,)+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|value| value.name() == name)
            }
        }
    };
}

kind! {
    /// How operations are summed up for people.
    Class {
        Read "read",
        Write "write",
        Fault "fault",
        Metadata "metadata",
        Sync "sync",
        Descriptor "descriptor",
    }
}

macro_rules! operations {
    ($($variant:ident $name:literal $class:ident,)+) => {
        kind! {
            /// What a call did.
            Op { $($variant $name,)+ }
        }

        impl Op {
            pub const fn class(self) -> Class {
                match self {
                    $(Self::$variant => Class::$class,)+
                }
            }
        }
    };
}

// Metadata is what asks the filesystem about names and attributes. The probes need reads and writes first.
operations! {
    Read "read" Read,
    Write "write" Write,
    Fault "fault" Fault,
    Open "open" Metadata,
    Create "create" Metadata,
    Close "close" Descriptor,
    Stat "stat" Metadata,
    Seek "seek" Descriptor,
    Fcntl "fcntl" Descriptor,
    Fsync "fsync" Sync,
    Readdir "readdir" Metadata,
    Truncate "truncate" Metadata,
    Unlink "unlink" Metadata,
    Mkdir "mkdir" Metadata,
    Rmdir "rmdir" Metadata,
    Rename "rename" Metadata,
    Setattr "setattr" Metadata,
    Getxattr "getxattr" Metadata,
    Setxattr "setxattr" Metadata,
    Readlink "readlink" Metadata,
    Access "access" Metadata,
    Statfs "statfs" Metadata,
    Link "link" Metadata,
    Lock "lock" Descriptor,
    Allocate "allocate" Metadata,
    Advise "advise" Descriptor,
    Sync "sync" Sync,
}

impl Op {
    /// Reads and writes: the operations with bytes, a size and a throughput.
    pub const fn moves_data(self) -> bool {
        matches!(self.class(), Class::Read | Class::Write)
    }
}

impl Class {
    pub fn ops(self) -> impl Iterator<Item = Op> {
        Op::ALL.into_iter().filter(move |op| op.class() == self)
    }
}

kind! {
    /// Hooks that are switched off together.
    Group {
        ReadWrite "read_write",
        Vectored "vectored",
        Splice "splice",
        Aio "aio",
        IoUring "io_uring",
        Fault "fault",
        Metadata "metadata",
        Cache "cache",
    }
}

kind! {
    /// How a program asked for a read or write.
    Interface {
        Posix "posix",
        Aio "aio",
        IoUring "io_uring",
        Splice "splice",
    }
}

kind! {
    /// Where the bytes of a read came from.
    Source {
        Cache "cache",
        Storage "storage",
        Direct "direct",
        Unknown "unknown",
    }
}
