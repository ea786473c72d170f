//! Auth `munge`: each side sends a credential whose payload is its own socket address.

use profiler_net::munge::{Decoded, Munge};
use std::net::{IpAddr, SocketAddr};

use super::exchange::{denied, receive, send};
use crate::ldms::{
    bytes::{View, c_text},
    wire::{Link, LinkError},
};

/// Gives the client's uid.
pub async fn as_server(link: &mut Link, munge: &Munge) -> Result<u32, LinkError> {
    let (own, peer) = link.addresses()?;
    let Decoded { uid, payload, .. } = decode(link, munge).await?;
    // A real `ldmsd` hands root's credential to whoever connects, who could bring it here.
    if address(&payload) != Some((peer.ip().to_canonical(), peer.port())) {
        return Err(denied("the credential was made for another connection, or came through NAT"));
    }
    // Ours is root's too, so it is made useless to anyone but this client.
    let credential = munge.encode_for(uid, &sockaddr(own)).await.map_err(denied)?;
    send(link, format!("{credential}\0").into()).await?;
    Ok(uid)
}

pub async fn as_client(link: &mut Link, munge: &Munge) -> Result<(), LinkError> {
    let credential = munge.encode(&sockaddr(link.addresses()?.0)).await.map_err(denied)?;
    send(link, format!("{credential}\0").into()).await?;
    decode(link, munge).await.map(drop)
}

async fn decode(link: &mut Link, munge: &Munge) -> Result<Decoded, LinkError> {
    munge.decode(&c_text(&receive(link).await?)).await.map_err(denied)
}

/// Linux's `sockaddr_in` or `sockaddr_in6`.
fn sockaddr(address: SocketAddr) -> Vec<u8> {
    let (family, rest) = match address.ip().to_canonical() {
        IpAddr::V4(ip) => (libc::AF_INET, [&ip.octets()[..], &[0; 8]].concat()),
        IpAddr::V6(ip) => (libc::AF_INET6, [&[0; 4], &ip.octets()[..], &[0; 4]].concat()),
    };
    [&(family as u16).to_le_bytes(), &address.port().to_be_bytes(), &rest[..]].concat()
}

fn address(sockaddr: &[u8]) -> Option<(IpAddr, u16)> {
    let view = View::new("an address", sockaddr);
    let ip: IpAddr = match u16::from_le_bytes(view.array(0).ok()?).into() {
        libc::AF_INET => view.array::<4>(4).ok()?.into(),
        libc::AF_INET6 => view.array::<16>(8).ok()?.into(),
        _ => return None,
    };
    Some((ip.to_canonical(), u16::from_be_bytes(view.array(2).ok()?)))
}
