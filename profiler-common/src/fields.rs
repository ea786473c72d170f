//! The members of kernel structures that the probes read.
//!
//! rustc emits no CO-RE relocations, so the daemon looks each one up in the running kernel's BTF
//! and hands the offsets to the probes as constants.

macro_rules! fields {
    ($($field:ident $size:literal $($path:literal)|+,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($field,)+
        }

        impl Field {
            pub const COUNT: usize = [$($size,)+].len();
            pub const ALL: [Self; Self::COUNT] = [$(Self::$field,)+];

            /// Where kernels keep it, as `structure.member.member` or `structure.array.index`.
            /// The first path that exists is used.
            pub const fn paths(self) -> &'static [&'static str] {
                match self {
                    $(Self::$field => &[$($path,)+],)+
                }
            }

            /// Whether the probes cannot run at all without it.
            pub const fn is_essential(self) -> bool {
                (self as usize) < Self::TaskFetched as usize
            }

            /// How many bytes the probes read there; 0 if they only take its address.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$field => $size,)+
                }
            }
        }
    };
}

fields! {
    TaskTid 4 "task_struct.pid",
    TaskTgid 4 "task_struct.tgid",
    TaskFlags 4 "task_struct.flags",
    TaskAbi 0 "task_struct.thread_info.status" | "task_struct.thread_info.flags",
    TaskCgroups 8 "task_struct.cgroups",
    TaskNamespaces 8 "task_struct.nsproxy",
    TaskFiles 8 "task_struct.files",
    TaskFs 8 "task_struct.fs",
    TaskCred 8 "task_struct.real_cred",
    TaskPid 8 "task_struct.thread_pid",
    TaskMemory 8 "task_struct.mm",
    TaskLeader 8 "task_struct.group_leader",
    TaskSignals 8 "task_struct.signal",
    TaskRuntime 8 "task_struct.se.sum_exec_runtime",
    TaskStart 8 "task_struct.start_time",
    SignalsLive 4 "signal_struct.live",

    PidFirstNs 8 "pid.numbers.0.ns",
    PidFirstNumber 4 "pid.numbers.0.nr",
    PidLevel 4 "pid.level",
    PidNsInode 4 "pid_namespace.ns.inum",
    PidNsInit 8 "pid_namespace.child_reaper",
    MemoryArguments 8 "mm_struct.arg_start",
    MemoryArgumentsEnd 8 "mm_struct.arg_end",
    MemoryEnvironment 8 "mm_struct.env_start",
    MemoryEnvironmentEnd 8 "mm_struct.env_end",

    CredUid 4 "cred.uid",
    CredEuid 4 "cred.euid",
    CredGid 4 "cred.gid",
    CredEgid 4 "cred.egid",
    CredUserNs 8 "cred.user_ns",
    UserNsParent 8 "user_namespace.parent",
    UserNsOwner 4 "user_namespace.owner",

    CssSetLinks 0 "css_set.cgrp_links",
    ListNext 8 "list_head.next",
    LinkNode 0 "cgrp_cset_link.cgrp_link",
    LinkCgroup 8 "cgrp_cset_link.cgrp",
    CgroupParent 8 "cgroup.self.parent",
    CgroupLevel 4 "cgroup.level",
    CgroupNode 8 "cgroup.kn",
    CgroupRoot 8 "cgroup.root",
    RootHierarchy 4 "cgroup_root.hierarchy_id",
    NodeId 8 "kernfs_node.id",
    NodeName 8 "kernfs_node.name",
    NodeMode 2 "kernfs_node.mode",
    NodeAttributes 8 "kernfs_node.iattr",
    AttributesUid 4 "kernfs_iattrs.ia_uid",

    NamespacesMount 8 "nsproxy.mnt_ns",
    MountNsSerial 8 "mnt_namespace.seq" | "mnt_namespace.ns.ns_id",
    MountNsInode 4 "mnt_namespace.ns.inum",
    MountNsEvent 8 "mnt_namespace.event",
    FsRootMount 8 "fs_struct.root.mnt",
    FsRootDentry 8 "fs_struct.root.dentry",

    MountVfs 0 "mount.mnt",
    MountId 4 "mount.mnt_id",
    MountParent 8 "mount.mnt_parent",
    MountPoint 8 "mount.mnt_mountpoint",
    MountNs 8 "mount.mnt_ns",
    MountGroup 4 "mount.mnt_group_id",
    MountMaster 8 "mount.mnt_master",
    VfsRoot 8 "vfsmount.mnt_root",
    VfsSuper 8 "vfsmount.mnt_sb",
    SuperDevice 4 "super_block.s_dev",
    SuperMagic 8 "super_block.s_magic",
    SuperType 8 "super_block.s_type",
    SuperSubtype 8 "super_block.s_subtype",
    TypeName 8 "file_system_type.name",
    DentryParent 8 "dentry.d_parent",
    DentryName 8 "dentry.d_name.name",
    DentryNameLength 4 "dentry.d_name.len",
    DentryNameHash 4 "dentry.d_name.hash",
    DentryInode 8 "dentry.d_inode",

    FilesTable 8 "files_struct.fdt",
    FilesFirst 8 "files_struct.fd_array.0",
    TableSize 4 "fdtable.max_fds",
    TableFiles 8 "fdtable.fd",
    FileMount 8 "file.f_path.mnt",
    FileInode 8 "file.f_inode",
    FileDentry 8 "file.f_path.dentry",
    FileFlags 4 "file.f_flags",
    FilePosition 8 "file.f_pos",
    InodeMode 2 "inode.i_mode",
    InodeSize 8 "inode.i_size",

    SyscallNumber 0 "pt_regs.orig_ax" | "pt_regs.syscallno",
    Argument0 8 "pt_regs.di" | "pt_regs.orig_x0",
    Argument1 8 "pt_regs.si" | "pt_regs.regs.1",
    Argument2 8 "pt_regs.dx" | "pt_regs.regs.2",
    Argument3 8 "pt_regs.r10" | "pt_regs.regs.3",
    Argument4 8 "pt_regs.r8" | "pt_regs.regs.4",

    // From here on, a kernel that lacks a field loses only the hooks that read it.
    TaskFetched 8 "task_struct.ioac.read_bytes",
    TaskSleeps 8 "task_struct.nvcsw",
    FileMapping 8 "file.f_mapping",
    FileReadEnd 8 "file.f_ra.prev_pos",
    InodeReaders 4 "inode.i_readcount",
    MappingHost 8 "address_space.host",
    MappingPages 8 "address_space.nrpages",

    // Without one of these, the figure that it gives is not recorded.
    TaskMajorFaults 8 "task_struct.maj_flt",
    MemoryMostPages 8 "mm_struct.hiwater_rss",
    MemoryFilePages 8 "mm_struct.rss_stat.0.count" | "mm_struct.rss_stat.count.0.counter",
    MemoryPrivatePages 8 "mm_struct.rss_stat.1.count" | "mm_struct.rss_stat.count.1.counter",
    MemorySharedPages 8 "mm_struct.rss_stat.3.count" | "mm_struct.rss_stat.count.3.counter",
    ActionHandler 8 "k_sigaction.sa.sa_handler",
    ActionFlags 8 "k_sigaction.sa.sa_flags",

    // These only salt a hash. For one that is missing, the probes read the start of its structure.
    SuperUuid 0 "super_block.s_uuid",
    SuperBacking 8 "super_block.s_bdi",
    SuperBlockDevice 8 "super_block.s_bdev",
    BackingId 8 "backing_dev_info.id",
    BlockDeviceDisk 8 "block_device.bd_disk",
    DiskSerial 8 "gendisk.diskseq",

    // The mounts of a filesystem. From Linux 6.18 each points at the next itself, not at its link.
    SuperMounts 8 "super_block.s_mounts.next" | "super_block.s_mounts",
    MountSibling 8 "mount.mnt_instance.next" | "mount.mnt_next_for_sb",
    MountLink 0 "mount.mnt_instance",

    LookupMount 8 "nameidata.path.mnt",
    LookupDentry 8 "nameidata.path.dentry",
    LookupOuter 8 "nameidata.saved",

    FsWorkingMount 8 "fs_struct.pwd.mnt",
    FsWorkingDentry 8 "fs_struct.pwd.dentry",
    DentryFlags 4 "dentry.d_flags",
    DentryChain 8 "dentry.d_hash.next",
    DentryChainBack 8 "dentry.d_hash.pprev",
    DentryChildren 0 "dentry.d_children" | "dentry.d_subdirs",
    DentrySibling 0 "dentry.d_sib" | "dentry.d_child",
    MountChildren 0 "mount.mnt_mounts",
    MountChildNode 0 "mount.mnt_child",
    InodeLink 8 "inode.i_link",
    InodeSuper 8 "inode.i_sb",
    SuperPrivate 8 "super_block.s_fs_info",
    // The walk of a path does without any of these.
    DentrySeed 8 "dentry.d_seed",
    ProcPidNs 8 "proc_fs_info.pid_ns",
    ProcInode 0 "proc_inode.vfs_inode",
    ProcEntry 8 "proc_inode.pde",
    ProcEntryData 8 "proc_dir_entry.data",
    PidNsLevel 4 "pid_namespace.level",
    XfsInode 0 "xfs_inode.i_vnode",
    XfsFormat 1 "xfs_inode.i_df.if_format",
    XfsData 8 "xfs_inode.i_df.if_data" | "xfs_inode.i_df.if_u1.if_data",
    OverlayInode 0 "ovl_inode.vfs_inode",
    OverlayUpper 8 "ovl_inode.__upperdentry",
    OverlayLayers 8 "ovl_inode.oe",
    LayersFirst 8 "ovl_entry.__lowerstack.0.dentry",
    OverlayLowerDentry 8 "ovl_inode.lowerpath.dentry",
    OverlayLowerInode 8 "ovl_inode.lower",

    FaultArea 8 "vm_fault.vma",
    FaultAddress 8 "vm_fault.address",
    FaultPage 8 "vm_fault.pgoff",
    FaultEntry 8 "vm_fault.pte",
    AreaPage 8 "vm_area_struct.vm_pgoff",
    AreaFile 8 "vm_area_struct.vm_file",
    FileMode 4 "file.f_mode",
    BackingUserMount 8 "backing_file.user_path.mnt",
    BackingUserDentry 8 "backing_file.user_path.dentry",

    MemoryAreas 8 "mm_struct.mm_mt.ma_root" | "mm_struct.mm_rb.rb_node",
    AreaMemory 8 "vm_area_struct.vm_mm",
    AreaStart 8 "vm_area_struct.vm_start",
    AreaEnd 8 "vm_area_struct.vm_end",
    AreaNode 0 "vm_area_struct.vm_rb",
    TreeLeft 8 "rb_node.rb_left",
    TreeRight 8 "rb_node.rb_right",
    LeafPivots 8 "maple_range_64.pivot.0",
    LeafSlots 8 "maple_range_64.slot.0",
    BranchSlots 8 "maple_arange_64.slot.0",

    TaskWork 8 "task_struct.task_works",
    TaskChildren 0 "task_struct.children",
    TaskLastChild 8 "task_struct.children.prev",
    TaskSibling 0 "task_struct.sibling",
    TaskState 4 "task_struct.__state",

    AioFile 8 "kiocb.ki_filp",
    AioSyncWork 0 "fsync_iocb.work",
    UringOpcode 1 "io_kiocb.opcode",
    UringOpenFlags 8 "io_open.how.flags",
    UringUnlinkFlags 4 "io_unlink.flags",
    UringCloseDescriptor 4 "io_close.fd",
    UringCloseSlot 4 "io_close.file_slot",
    UringSpliceSource 4 "io_splice.splice_fd_in",
    UringSpliceFlags 4 "io_splice.flags",
    UringOffset 8 "io_rw.kiocb.ki_pos",
    UringLength 4 "io_rw.len",
    UringFile 8 "io_kiocb.file",
    UringTag 8 "io_kiocb.cqe.user_data",
    UringResult 4 "io_kiocb.cqe.res",
}
