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
    /// What a call did.
    Op {
        Read "read",
        Write "write",
        Fault "fault",
        Open "open",
        Create "create",
        Close "close",
        Stat "stat",
        Seek "seek",
        Fcntl "fcntl",
        Fsync "fsync",
        Readdir "readdir",
        Truncate "truncate",
        Unlink "unlink",
        Mkdir "mkdir",
        Rmdir "rmdir",
        Rename "rename",
    }
}

impl Op {
    /// Reads and writes: the operations with bytes, a size and a throughput.
    pub const fn moves_data(self) -> bool {
        matches!(self, Self::Read | Self::Write)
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
