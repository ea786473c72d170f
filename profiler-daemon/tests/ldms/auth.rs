//! Who gets in, and what they see. Credentials come from a real munged.

use std::{
    io::Write,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use iolens::ldms::{
    MAX_CONNECTIONS,
    wire::{Change, Frame, Message, PushRequest},
};
use nix::unistd::getuid;

use crate::{
    ls::{printed, run},
    node::{Node, SAMPLER, owned_by, set_name},
    protocol::{Peer, names},
    replay::conversation,
    site::Site,
};

/// Someone who is not root, and whom this test can act as.
fn user() -> u32 {
    if getuid().is_root() { 2001 } else { getuid().as_raw() }
}

/// Greets as the recorded `ldms_ls` did.
fn greeted(node: &Node, recording: &str) -> Peer {
    let mut peer = Peer::open(node);
    for exchange in &conversation(recording)[..2] {
        peer.0.write_all(&exchange.request).unwrap();
    }
    assert!(matches!(peer.receive(), Frame::Accept { .. }));
    peer
}

/// Sends the user's credential for `port`, by default the right one.
fn present(node: &Node, site: &Site, port: Option<u16>) -> Peer {
    let mut peer = greeted(node, "auth-munge");
    let [high, low] = port.unwrap_or(peer.0.local_addr().unwrap().port()).to_be_bytes();
    let mut munge = Command::new("munge");
    munge.arg("-S").arg(&site.socket).uid(user()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let munge = munge.spawn().unwrap();
    let address = [2, 0, high, low, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
    munge.stdin.as_ref().unwrap().write_all(&address).unwrap();
    let credential = munge.wait_with_output().unwrap().stdout;
    assert!(credential.starts_with(b"MUNGE:"));
    peer.send(Message::Auth(credential).frame());
    peer
}

fn signed_in(node: &Node, site: &Site) -> Peer {
    let mut peer = present(node, site, None);
    assert!(matches!(peer.message(), Message::Auth(_)));
    peer
}

#[test]
fn wrong_secret_key_or_method_gets_nothing() {
    let (site, other) = (Site::new("right-secret"), Site::new("wrong-secret"));
    for method in ["ovis", "munge"] {
        let node = Node::guarded(&[], site.access(method));
        assert_eq!(printed(node.port, &site.flags(method)), format!("{SAMPLER}\n"));
        for flags in [other.flags(method), Vec::new()] {
            let output = run(node.port, &flags);
            assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{output:?}");
        }
        let mut hasty = greeted(&node, &format!("auth-{method}"));
        if method == "ovis" {
            hasty.message();
        }
        hasty.send(Message::List { token: 1, subscribe: false }.frame());
        hasty.assert_closed();
    }
}

#[test]
fn ovis_challenge_is_not_answered_on_its_own_connection_or_another() {
    let node = Node::guarded(&[], Site::new("right-secret").access("ovis"));
    let [mut first, mut second] = [(); 2].map(|()| greeted(&node, "auth-ovis"));
    let (challenge, other) = (first.message(), second.message());
    assert_ne!(challenge, other);
    // The recorded answer is well-formed, but to another number.
    second.send(challenge.frame());
    second.0.write_all(&conversation("auth-ovis")[3].request).unwrap();
    second.assert_closed();
    first.send(challenge.frame());
    first.assert_closed();
}

#[test]
fn ovis_answer_equals_the_recorded_one() {
    let site = Site::new("example-secret-1");
    let mut exchanges = conversation("auth-ovis");
    // The recorded server cannot answer a fresh challenge, so the client must refuse it, but only
    // after sending the recorded client's answer, which alone releases the server's.
    exchanges[3].replies = std::mem::take(&mut exchanges[2].replies);
    let output = run(crate::replay::serve(exchanges), &site.flags("ovis"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("has another secret"), "{output:?}");
}

#[test]
fn munge_credential_of_another_connection_is_refused() {
    let site = Site::new("right-secret");
    present(&Node::guarded(&[], site.access("munge")), &site, Some(411)).assert_closed();
}

#[test]
fn servers_munge_credential_is_of_use_to_its_client_alone() {
    let site = Site::new("right-secret");
    let node = Node::guarded(&[], site.access("munge"));
    let Message::Auth(credential) = present(&node, &site, None).message() else { panic!() };
    let mut unmunge = Command::new("unmunge");
    unmunge.arg("-S").arg(&site.socket).uid(user()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let unmunge = unmunge.spawn().unwrap();
    unmunge.stdin.as_ref().unwrap().write_all(&credential[..credential.len() - 1]).unwrap();
    let text = String::from_utf8_lossy(&unmunge.wait_with_output().unwrap().stdout).into_owned();
    let restriction = text.lines().find(|line| line.starts_with("UID_RESTRICTION"));
    assert!(restriction.is_some_and(|line| line.ends_with(&format!("({})", user()))), "{text}");
}

#[test]
fn munge_user_sees_only_their_own_sets_by_any_route() {
    let site = Site::new("right-secret");
    let (own, other) = (|id| owned_by(id, user()), |id| owned_by(id, user() + 1));
    let mut access = site.access("munge");
    access.aggregators.clear();
    let node = Node::guarded(&[own(1), other(2)], access);
    let mut peer = signed_in(&node, &site);

    peer.send(Message::List { token: 1, subscribe: true }.frame());
    let Message::Directory { json, .. } = peer.message() else { panic!("no directory") };
    assert_eq!(names(&json), [set_name(1)]);
    for hidden in [&set_name(2), SAMPLER] {
        assert_eq!(peer.find(0, hidden), Err(2));
    }
    for (flags, name) in [(1, "iolens_io"), (2, "."), (3, ".")] {
        assert_eq!(peer.find(flags, name), Ok(vec![set_name(1)]));
    }
    node.publish(&[own(1), other(3), own(4)]);
    assert_eq!(peer.change(), (Change::Added, vec![set_name(4)]));

    // Tokens are small numbers, which a user can guess.
    let Frame::Share { region, base, .. } = peer.look_up(&set_name(1)) else { panic!() };
    for guess in (0..10).filter(|&guess| guess != region) {
        assert_eq!(peer.read(guess, base, 1), (17, Vec::new()));
        let mut pusher = signed_in(&node, &site);
        let payload = PushRequest { set_token: guess.into(), reader_token: 1 }.encode();
        pusher.send(Frame::Share { region: 1, base, size: 1, payload });
        pusher.assert_closed();
    }
}

#[test]
fn aggregator_account_sees_every_set_and_outlasts_a_flood() {
    let site = Site::new("right-secret");
    let mut access = site.access("munge");
    access.aggregators = vec![user()];
    let node = Node::guarded(&[owned_by(1, user() + 1)], access);
    let mut before = signed_in(&node, &site);
    let _flood: Vec<_> = (0..MAX_CONNECTIONS + 9).map(|_| greeted(&node, "auth-munge")).collect();
    for peer in [&mut before, &mut signed_in(&node, &site)] {
        assert_eq!(peer.find(2, "."), Ok(vec![SAMPLER.into(), set_name(1)]));
    }
    let owner = format!(" {} ", user() + 1);
    let flags = [site.flags("munge"), vec!["-v".into()]].concat();
    assert!(!getuid().is_root() || printed(node.port, &flags).contains(&owner));
}
