//! The name of a shared filesystem in its line of mountinfo. Servers are left out where the
//! filesystem has a name of its own, since nodes reach it over different networks.

use std::collections::BTreeSet;

use crate::identity::{mountinfo::Entry, text::label};

/// `NIDS:/NAME[/FOLDER]`. A server's own mounts have a disk as their source.
pub fn lustre(entry: &Entry) -> Option<String> {
    Some(components(label(&entry.source).split_once(":/")?.1).next()?.into())
}

/// `[/dev/]NAME`.
pub fn gpfs(entry: &Entry) -> Option<String> {
    let source = label(&entry.source);
    Some(source.strip_prefix("/dev/").unwrap_or(&source).into())
}

/// `USER@CLUSTER.NAME=/FOLDER`, or `MONITORS:/FOLDER` with the rest, if any, in options.
pub fn ceph(entry: &Entry) -> Option<String> {
    let source = label(&entry.source);
    let head = source.split('/').next()?;
    if let Some(head) = head.strip_suffix('=') {
        let (cluster, name) = head.rsplit_once('@')?.1.split_once('.')?;
        return (!cluster.is_empty()).then(|| format!("{}:{name}", cluster.to_lowercase()));
    }
    let monitors: BTreeSet<_> = head.strip_suffix(':')?.split(',').map(without_port).collect();
    let cluster = option(entry, "fsid").unwrap_or_else(|| Vec::from_iter(monitors).join(","));
    let name = option(entry, "mds_namespace").map_or(String::new(), |name| format!(":{name}"));
    (!cluster.is_empty()).then(|| cluster.to_lowercase() + &name)
}

/// `//SERVER/SHARE[/FOLDER]`, in either case.
pub fn smb(entry: &Entry) -> Option<String> {
    let source = label(&entry.source).to_lowercase();
    let mut parts = components(source.strip_prefix("//")?);
    Some(format!("{}/{}", parts.next()?, parts.next()?))
}

/// The management server, which shows only if it was given as an option of the mount.
pub fn beegfs(entry: &Entry) -> Option<String> {
    Some(option(entry, "sysMgmtdHost")?.to_lowercase())
}

/// `panfs://REALM/VOLUME` or `panfs://REALM:global`. The second shows all volumes as one.
pub fn panfs(entry: &Entry) -> Option<String> {
    let source = label(&entry.source);
    Some(without_port(source.strip_prefix("panfs://")?.split('/').next()?).to_lowercase())
}

/// `[SERVERS/]NAME`.
pub fn wekafs(entry: &Entry) -> Option<String> {
    Some(components(&label(&entry.source)).last()?.into())
}

/// `SERVER:[/]VOLUME[/FOLDER]`.
pub fn glusterfs(entry: &Entry) -> Option<String> {
    // Any user can give a FUSE mount of their own this type and source.
    option(entry, "user_id").filter(|user| user == "0")?;
    let source = label(&entry.source);
    let mut parts = components(&source);
    let volume = match parts.next()?.rsplit_once(':')? {
        (_, "") => parts.next()?,
        (_, volume) => volume,
    };
    Some(volume.into())
}

fn option(entry: &Entry, key: &str) -> Option<String> {
    entry.option(key).map(|value| label(&value))
}

fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|it| !it.is_empty())
}

/// From `HOST[:PORT]`, where an IPv6 address is in brackets.
fn without_port(server: &str) -> &str {
    server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(server, |it| it.0)
}
