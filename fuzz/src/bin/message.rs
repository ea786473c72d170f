//! One message, with its directory. What decodes must survive a round trip.
#![no_main]

use iolens_fuzz::ldms::wire::{Frame, Message, directory};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(message) = Message::decode(bytes) else { return };
    let Frame::Message(again) = message.frame() else { panic!("not a message") };
    assert_eq!(Message::decode(&again).as_ref(), Ok(&message));
    if let Message::Directory { json, .. } | Message::DirectoryChange { json, .. } = message
        && let Ok(entries) = directory::decode(&json)
    {
        assert_eq!(directory::decode(&directory::encode(&entries)), Ok(entries));
    }
});
