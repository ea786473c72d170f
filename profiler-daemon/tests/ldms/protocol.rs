//! Our server as an aggregator meets it, opening with a real aggregator's recorded frames.

use std::{io::Write, net::TcpStream};

use iolens::ldms::{
    MAX_CONNECTIONS,
    client::Client,
    wire::{Change, Frame, Message, ReadTokens, directory},
};

use crate::{
    node::{Node, PATIENCE, SAMPLER, set_name, writer},
    replay::{conversation, read_frame},
};

struct Peer(TcpStream);

impl Peer {
    fn open(node: &Node) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", node.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    /// Greets and asks for the directory as the client in `recording` did; reads its first part.
    fn replay(node: &Node, recording: &str) -> (Self, Vec<u8>) {
        let mut peer = Self::open(node);
        for exchange in &conversation(recording)[..3] {
            peer.0.write_all(&exchange.request).unwrap();
        }
        assert!(matches!(peer.receive(), Frame::Accept { .. }));
        let Message::Directory { json, .. } = peer.message() else { panic!("no directory") };
        (peer, json)
    }

    fn receive(&mut self) -> Frame {
        let bytes = read_frame(&mut self.0).expect("a frame");
        Frame::take(&mut bytes[..].into(), 1 << 20).unwrap().unwrap()
    }

    fn message(&mut self) -> Message {
        let Frame::Message(message) = self.receive() else { panic!("not a message") };
        Message::decode(&message).unwrap()
    }

    fn change(&mut self) -> (Change, Vec<String>) {
        let Message::DirectoryChange { change, json, .. } = self.message() else {
            panic!("no change")
        };
        (change, names(&json))
    }

    fn ask(&mut self, frame: Frame) -> Frame {
        self.0.write_all(&frame.encode()).unwrap();
        self.receive()
    }

    fn look_up(&mut self, name: &str) -> Frame {
        self.ask(Message::Lookup { token: 9, flags: 0, name: name.into() }.frame())
    }

    fn read(&mut self, region: u32, address: u64, len: u32) -> (u16, Vec<u8>) {
        let asked = ReadTokens { sequence: 5, context: 6 };
        let reply = self.ask(Frame::Read { tokens: asked, region, address, len });
        let Frame::ReadReply { tokens, status, bytes } = reply else { panic!("{reply:?}") };
        assert_eq!(tokens, asked);
        (status, bytes)
    }

    fn assert_closed(mut self) {
        let end = self.0.peek(&mut [0]).map_err(|error| error.kind());
        assert!(
            matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)),
            "{:?}",
            read_frame(&mut self.0)
        );
    }
}

fn names(json: &[u8]) -> Vec<String> {
    directory::decode(json).unwrap().into_iter().map(|entry| entry.name).collect()
}

#[test]
fn clients_of_both_ldms_versions_get_the_directory() {
    let node = Node::start(&[]);
    for recording in ["ls-plain", "ls-l-v-4.4.6"] {
        assert_eq!(names(&Peer::replay(&node, recording).1), [SAMPLER]);
    }
}

#[test]
fn other_auth_method_is_rejected_as_ldmsd_rejects_it() {
    let node = Node::start(&[]);
    let recorded = conversation("auth-mismatch").remove(0);
    let mut peer = Peer::open(&node);
    peer.0.write_all(&recorded.request).unwrap();
    let (ours, real) = (read_frame(&mut peer.0).unwrap(), &recorded.replies[0]);
    assert_eq!((&ours[..8], &ours[20..]), (&real[..8], &real[20..]));
    peer.assert_closed();
}

#[test]
fn subscriber_hears_of_sets_that_come_and_go() {
    let node = Node::start(&[writer(1, "/a", 1)]);
    let (mut peer, _) = Peer::replay(&node, "aggregator");
    node.publish(&[writer(2, "/a", 1)]);
    assert_eq!(peer.change(), (Change::Removed, vec![set_name(1)]));
    assert_eq!(peer.change(), (Change::Added, vec![set_name(2)]));
}

#[test]
fn reshaped_sampler_set_returns_one_sample_after_its_removal() {
    let node = Node::start(&[]);
    let (mut peer, _) = Peer::replay(&node, "aggregator");
    node.publish(&[writer(1, "/a", 1)]);
    assert_eq!(peer.change(), (Change::Removed, vec![SAMPLER.into()]));
    assert_eq!(peer.change(), (Change::Added, vec![set_name(1)]));
    node.publish(&[writer(1, "/a", 1)]);
    assert_eq!(peer.change(), (Change::Added, vec![SAMPLER.into()]));
}

#[test]
fn reads_follow_the_samples_and_outlast_the_set() {
    let node = Node::start(&[writer(1, "/a", 1)]);
    node.runtime.block_on(async {
        let mut client = Client::connect("127.0.0.1", node.port, PATIENCE).await.unwrap();
        let series = client.look_up(&set_name(1)).await.unwrap().unwrap();
        let sampler = client.look_up(SAMPLER).await.unwrap().unwrap();
        let first = client.read(series).await.unwrap().unwrap();

        node.publish(&[writer(1, "/a", 2)]);
        let last = [client.read(series).await.unwrap(), client.read(sampler).await.unwrap()];
        assert_ne!(last[0], Ok(first));

        node.publish(&[writer(2, "/b", 1)]);
        assert_eq!(client.look_up(&set_name(1)).await.unwrap().err(), Some(2));
        let after = [client.read(series).await.unwrap(), client.read(sampler).await.unwrap()];
        assert!(after.iter().all(Result::is_ok) && after == last);
    });
}

#[test]
fn any_range_of_an_image_can_be_read_and_none_beyond() {
    let node = Node::start(&[writer(1, "/a", 1)]);
    let (mut peer, json) = Peer::replay(&node, "ls-plain");
    let entry = directory::decode(&json).unwrap().remove(1);
    let Frame::Share { region, base, size, .. } = peer.look_up(&entry.name) else {
        panic!("no share")
    };
    assert_eq!(size, entry.meta_size + entry.data_size);
    let (_, image) = peer.read(region, base, size);
    for (start, len) in
        [(0, entry.meta_size), (entry.meta_size, entry.data_size), (entry.meta_size - 3, 9)]
    {
        let expected = image[start as usize..][..len as usize].to_vec();
        assert_eq!(peer.read(region, base + u64::from(start), len), (0, expected));
    }
    for (address, len) in [(base - 1, 1), (base + 1, size), (u64::MAX, u32::MAX)] {
        assert_eq!(peer.read(region, address, len), (18, Vec::new()));
    }
    assert_eq!(peer.read(region + 100, base, 1), (17, Vec::new()));
}

#[test]
fn bad_client_costs_only_its_own_connection() {
    let node = Node::start(&[]);
    let (mut good, _) = Peer::replay(&node, "ls-plain");
    let _silent = Peer::open(&node);
    let ungreeted = Message::List { token: 1, subscribe: false }.frame().encode();
    for bytes in
        [&b"GET /metrics HTTP/1.1\r\n\r\n"[..], &[0, 1, 0, 0, 0, 1, 0, 1], &[0; 20], &ungreeted]
    {
        let mut bad = Peer::open(&node);
        bad.0.write_all(bytes).unwrap();
        bad.assert_closed();
    }
    assert!(matches!(good.look_up(SAMPLER), Frame::Share { .. }));
}

#[test]
fn connection_beyond_the_limit_is_closed() {
    let node = Node::start(&[]);
    let mut open: Vec<_> =
        (0..MAX_CONNECTIONS).map(|_| Peer::replay(&node, "ls-plain").0).collect();
    Peer::open(&node).assert_closed();
    assert!(matches!(open[0].look_up(SAMPLER), Frame::Share { .. }));
}

#[test]
fn server_ends_with_the_sampler_and_closes_its_connections() {
    let node = Node::start(&[]);
    let (peer, _) = Peer::replay(&node, "ls-plain");
    drop(node.snapshots);
    peer.assert_closed();
    node.runtime.block_on(node.server).unwrap();
}
