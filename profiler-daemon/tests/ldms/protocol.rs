//! Our server as an aggregator meets it, opening with a real aggregator's recorded frames.

use std::{io::Write, net::TcpStream, time::Duration};

use iolens::ldms::{
    Access, Auth, MAX_CONNECTIONS,
    client::Client,
    wire::{Change, Found, Frame, Message, PushRequest, ReadTokens, directory},
};

use crate::{
    node::{Node, PATIENCE, SAMPLER, set_name, writer},
    replay::{conversation, read_frame},
};

pub struct Peer(pub TcpStream);

impl Peer {
    pub fn open(node: &Node) -> Self {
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

    pub fn receive(&mut self) -> Frame {
        let bytes = read_frame(&mut self.0).expect("a frame");
        Frame::take(&mut bytes[..].into(), 1 << 20).unwrap().unwrap()
    }

    pub fn message(&mut self) -> Message {
        let Frame::Message(message) = self.receive() else { panic!("not a message") };
        Message::decode(&message).unwrap()
    }

    pub fn change(&mut self) -> (Change, Vec<String>) {
        let Message::DirectoryChange { change, json, .. } = self.message() else {
            panic!("no change")
        };
        (change, names(&json))
    }

    pub fn send(&mut self, frame: Frame) {
        self.0.write_all(&frame.encode()).unwrap();
    }

    /// The names of the sets that a lookup finds, or its errno.
    pub fn find(&mut self, flags: u32, name: &str) -> Result<Vec<String>, u32> {
        self.send(Message::Lookup { token: 9, flags, name: name.into() }.frame());
        let mut names = Vec::new();
        loop {
            let found = match self.receive() {
                Frame::Share { payload, .. } => Found::decode(&payload).unwrap(),
                Frame::Message(message) => match Message::decode(&message).unwrap() {
                    Message::LookupFailed { errno, .. } => return Err(errno),
                    other => panic!("{other:?}"),
                },
                other => panic!("{other:?}"),
            };
            names.push(found.name);
            if !found.more {
                return Ok(names);
            }
        }
    }

    fn ask(&mut self, frame: Frame) -> Frame {
        self.send(frame);
        self.receive()
    }

    pub fn look_up(&mut self, name: &str) -> Frame {
        self.ask(Message::Lookup { token: 9, flags: 0, name: name.into() }.frame())
    }

    pub fn read(&mut self, region: u32, address: u64, len: u32) -> (u16, Vec<u8>) {
        let asked = ReadTokens { sequence: 5, context: 6 };
        let reply = self.ask(Frame::Read { tokens: asked, region, address, len });
        let Frame::ReadReply { tokens, status, bytes } = reply else { panic!("{reply:?}") };
        assert_eq!(tokens, asked);
        (status, bytes)
    }

    pub fn assert_closed(mut self) {
        let end = self.0.peek(&mut [0]).map_err(|error| error.kind());
        assert!(
            matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)),
            "{:?}",
            read_frame(&mut self.0)
        );
    }
}

pub fn names(json: &[u8]) -> Vec<String> {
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
        let mut client =
            Client::connect("127.0.0.1", node.port, &Auth::None, PATIENCE).await.unwrap();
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
fn at_the_limit_the_longest_silent_gives_way_and_a_subscriber_stays() {
    let node = Node::start(&[]);
    let (mut aggregator, _) = Peer::replay(&node, "aggregator");
    let mut idle: Vec<_> =
        (0..MAX_CONNECTIONS).map(|_| Peer::replay(&node, "ls-plain").0).collect();
    idle.remove(0).assert_closed();
    for peer in [&mut aggregator, &mut idle[0]] {
        assert!(matches!(peer.look_up(SAMPLER), Frame::Share { .. }));
    }
}

#[test]
fn silence_ends_a_connection_unless_it_subscribed() {
    let second = Duration::from_secs(1);
    let node = Node::guarded(&[], Access { idle: second, ..Access::default() });
    let (mut aggregator, _) = Peer::replay(&node, "aggregator");
    Peer::replay(&node, "ls-plain").0.assert_closed();
    assert!(matches!(aggregator.look_up(SAMPLER), Frame::Share { .. }));

    let node = Node::guarded(&[], Access { patience: second, ..Access::default() });
    let mut truncated = Peer::open(&node);
    truncated.0.write_all(&conversation("ls-plain")[0].request[..30]).unwrap();
    truncated.assert_closed();
}

#[test]
fn client_that_never_reads_is_dropped() {
    let series: Vec<_> = (0..200).map(|id| writer(id, "/a", 1)).collect();
    let node =
        Node::guarded(&series, Access { patience: Duration::from_secs(2), ..Access::default() });
    let (mut deaf, _) = Peer::replay(&node, "ls-plain");
    deaf.0.set_write_timeout(Some(PATIENCE)).unwrap();
    let list = Message::List { token: 1, subscribe: false }.frame().encode().repeat(100);
    let error = std::iter::repeat_with(|| deaf.0.write_all(&list)).find_map(Result::err).unwrap();
    assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock);
    assert!(matches!(Peer::replay(&node, "ls-plain").0.look_up(SAMPLER), Frame::Share { .. }));
}

#[test]
fn lookup_finds_sets_by_schema_and_by_pattern() {
    let node = Node::start(&[writer(1, "/a", 1), writer(2, "/a", 1)]);
    let (mut peer, _) = Peer::replay(&node, "ls-plain");
    assert_eq!(peer.find(1, "iolens_io"), Ok(vec![set_name(1), set_name(2)]));
    assert_eq!(peer.find(2, "abc-[[:digit:]]$"), Ok(vec![set_name(1), set_name(2)]));
    assert_eq!(peer.find(3, "^EBPF"), Ok(vec![SAMPLER.into()]));
    assert_eq!(peer.find(1, "iolens"), Err(2));
    for bad in ["(", "(a{999}){999}"] {
        assert_eq!(peer.find(2, bad), Err(22));
    }
}

#[test]
fn pushes_follow_the_samples_until_cancelled_or_the_set_goes() {
    let node = Node::start(&[writer(1, "/a", 1)]);
    let (mut peer, _) = Peer::replay(&node, "ls-push");
    let Frame::Share { region, base, size, payload } = peer.look_up(&set_name(1)) else { panic!() };
    let set_token = Found::decode(&payload).unwrap().set_token;
    // The recorded request and cancellation, for our set.
    let [mut request, mut cancel] = [5, 6].map(|at| conversation("ls-push").remove(at).request);
    request[56..64].copy_from_slice(&set_token.to_be_bytes());
    cancel[40..48].copy_from_slice(&set_token.to_be_bytes());
    let reader_token = PushRequest::decode(&request[40..]).unwrap().reader_token;
    let push = |last, bytes| Message::Push { reader_token, last, more: false, offset: 0, bytes };

    peer.0.write_all(&request).unwrap();
    // The answer shows that the request has arrived.
    peer.read(region, base, 1);
    node.publish(&[writer(1, "/a", 2)]);
    let pushed = peer.message();
    let (_, image) = peer.read(region, base, size);
    assert_eq!(pushed, push(false, image.clone()));
    peer.0.write_all(&cancel).unwrap();
    assert_eq!(peer.message(), push(true, Vec::new()));

    peer.0.write_all(&request).unwrap();
    peer.read(region, base, 1);
    node.publish(&[]);
    assert_eq!(peer.message(), push(true, image));
}

#[test]
fn a_server_that_ends_closes_its_connections() {
    let node = Node::start(&[]);
    let (peer, _) = Peer::replay(&node, "ls-plain");
    node.server.abort();
    peer.assert_closed();
}
