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

kind! {
    /// How the calls on one file are summed up. Each lies within one [`Class`].
    Activity {
        Read "read",
        Write "write",
        Fault "fault",
        Open "open",
        Stat "stat",
        Metadata "other_metadata",
        Sync "sync",
        Close "close",
        Lock "lock",
        Seek "seek",
        Descriptor "other_descriptor",
    }
}

impl Activity {
    /// The probes also take an `fcntl` that works on a lock for [`Self::Lock`].
    pub const fn of(op: Op) -> Self {
        match (op, op.class()) {
            (Op::Open | Op::Create, _) => Self::Open,
            (Op::Stat, _) => Self::Stat,
            (Op::Close, _) => Self::Close,
            (Op::Lock, _) => Self::Lock,
            (Op::Seek, _) => Self::Seek,
            (_, Class::Read) => Self::Read,
            (_, Class::Write) => Self::Write,
            (_, Class::Fault) => Self::Fault,
            (_, Class::Metadata) => Self::Metadata,
            (_, Class::Sync) => Self::Sync,
            (_, Class::Descriptor) => Self::Descriptor,
        }
    }

    pub const fn class(self) -> Class {
        match self {
            Self::Read => Class::Read,
            Self::Write => Class::Write,
            Self::Fault => Class::Fault,
            Self::Open | Self::Stat | Self::Metadata => Class::Metadata,
            Self::Sync => Class::Sync,
            Self::Close | Self::Lock | Self::Seek | Self::Descriptor => Class::Descriptor,
        }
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
        Memory "memory",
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
