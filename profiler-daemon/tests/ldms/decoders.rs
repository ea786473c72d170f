//! Seeded properties of the decoders. Damaged real bytes reach further into them than noise does.

use bytes::BytesMut;
use iolens::ldms::{
    Malformed,
    image::{self, Field, Place, Schema, Shape},
    print::{self, Format, Reading},
    wire::{Found, Frame, Greeting, Message, directory},
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use crate::replay::{READ_REPLY, conversation};

const LIMIT: usize = 1 << 20;

fn recorded_frames() -> Vec<Vec<u8>> {
    let exchanges = ["ls-l-v", "auth-mismatch", "aggregator", "ls-push", "auth-ovis"]
        .into_iter()
        .flat_map(conversation);
    exchanges.flat_map(|exchange| [vec![exchange.request], exchange.replies].concat()).collect()
}

/// The last whole image that `ldms_ls` read in a conversation.
fn recorded_image(name: &str) -> Vec<u8> {
    let frames = conversation(name).into_iter().flat_map(|exchange| exchange.replies);
    frames.rev().find(|frame| frame[1] == READ_REPLY).unwrap().split_off(36)
}

fn damaged(originals: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), 0..32u8, Just(255)];
    let cut = proptest::option::weighted(0.1, any::<Index>());
    (select(originals), vec((any::<Index>(), byte), 1..8), cut).prop_map(
        |(mut bytes, edits, cut)| {
            for (at, byte) in edits {
                *at.get_mut(&mut bytes) = byte;
            }
            bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
            bytes
        },
    )
}

fn take(bytes: &[u8]) -> Option<Frame> {
    Frame::take(&mut bytes.into(), LIMIT).ok()?
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(411),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn frames_are_the_same_however_the_stream_is_split(frames in vec(select(recorded_frames()), 1..4), step in 1..200usize) {
        let (mut buffer, mut taken) = (BytesMut::new(), Vec::new());
        for chunk in frames.concat().chunks(step) {
            buffer.extend_from_slice(chunk);
            taken.extend(std::iter::from_fn(|| Frame::take(&mut buffer, LIMIT).unwrap()));
        }
        prop_assert_eq!(taken, frames.iter().map(|frame| take(frame).unwrap()).collect::<Vec<_>>());
    }

    #[test]
    fn damaged_frame_is_refused_or_survives_a_round_trip(bytes in damaged(recorded_frames())) {
        let Some(frame) = take(&bytes) else { return Ok(()) };
        prop_assert_eq!(take(&frame.encode()), Some(frame.clone()));
        match frame {
            Frame::Connect { greeting } => if let Ok(greeting) = Greeting::decode(&greeting) {
                prop_assert_eq!(Greeting::decode(&greeting.encode()).unwrap().version, greeting.version);
            },
            Frame::Share { payload, .. } => if let Ok(found) = Found::decode(&payload) {
                prop_assert_eq!(Found::decode(&found.encode()).unwrap().token, found.token);
            },
            Frame::Message(message) => if let Ok(message) = Message::decode(&message) {
                let Frame::Message(again) = message.frame() else { unreachable!() };
                prop_assert_eq!(&Message::decode(&again).unwrap(), &message);
                if let Message::Directory { json, .. } = message && let Ok(entries) = directory::decode(&json) {
                    prop_assert_eq!(directory::decode(&directory::encode(&entries)), Ok(entries));
                }
            },
            _ => {}
        }
    }

    #[test]
    fn damaged_image_is_refused_or_prints_as_plain_text(bytes in damaged(vec![recorded_image("ls-l-records")])) {
        let Ok(set) = image::decode(&bytes) else { return Ok(()) };
        let listed = conversation("ls-plain").remove(2).replies.remove(0);
        let entry = &directory::decode(&listed[56..]).unwrap()[0];
        let reading = Reading { set: &set, pushed: false, zone: &jiff::tz::TimeZone::UTC };
        let (mut text, mut json, mut format) = (Vec::new(), b"{\"sets\":[]".to_vec(), print::Json::default());
        print::Text.set(&mut text, entry, &reading).unwrap();
        format.set(&mut json, entry, &reading).and_then(|()| format.end(&mut json)).unwrap();
        prop_assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&json).is_ok());
        text.extend(json);
        prop_assert!(String::from_utf8(text).unwrap().chars().all(|c| c == '\n' || !c.is_control()));
    }
}

#[test]
fn list_that_links_to_itself_is_refused() {
    let mut bytes = recorded_image("ls-l-records");
    let word = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize;
    let device_list = word(84) + word(word(140 + 4 * 5) + 8);
    let first = word(device_list);
    let entry = bytes.len() - word(108) + first;
    bytes[entry..entry + 4].copy_from_slice(&(first as u32).to_le_bytes());
    assert_eq!(image::decode(&bytes).err(), Some(Malformed::Invalid { what: "the set's layout" }));
}

#[test]
fn digest_equals_the_one_ldmsd_gave_the_same_metrics() {
    let bytes = recorded_image("ls-l");
    let fields = image::decode(&bytes).unwrap().metrics.into_iter().map(|metric| {
        let name = String::from_utf8(metric.label.name.to_vec()).unwrap();
        Field { name, place: Place::Data, shape: Shape::U64 }
    });
    let digest = Schema::new("meminfo", fields.collect()).digest_hex();
    assert_eq!(digest, "8980D422B4FFFCC18E852CE781140D012C91DA51C0D04E7E5964E628CF5A0AB9");
}
