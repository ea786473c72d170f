//! A stream of frames, with their greetings and shares. What decodes must survive a round trip.
#![no_main]

use iolens_fuzz::ldms::wire::{Found, Frame, Greeting, PushRequest};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut stream = bytes.into();
    while let Ok(Some(frame)) = Frame::take(&mut stream, 1 << 20) {
        let again = Frame::take(&mut frame.encode()[..].into(), usize::MAX);
        assert_eq!(again, Ok(Some(frame.clone())));
        match frame {
            Frame::Connect { greeting } | Frame::Accept { greeting } => {
                if let Ok(greeting) = Greeting::decode(&greeting) {
                    assert_eq!(greeting.encode().len(), 20);
                }
            }
            Frame::Share { payload, .. } => {
                if let Ok(found) = Found::decode(&payload) {
                    assert_eq!(Found::decode(&found.encode()).map(|it| it.token), Ok(found.token));
                }
                if let Ok(request) = PushRequest::decode(&payload) {
                    assert_eq!(PushRequest::decode(&request.encode()), Ok(request));
                }
            }
            _ => {}
        }
    }
});
