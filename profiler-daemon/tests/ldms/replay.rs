//! Recorded conversations, and a server that replays one. It uses none of iolens's decoders.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

pub const CONNECT: u8 = 1;
pub const MESSAGE: u8 = 2;
pub const SHARE: u8 = 3;
pub const READ_REPLY: u8 = 5;
const AUTH: u8 = 6;

/// A client's frame, and the server's frames up to the client's next.
pub struct Exchange {
    pub request: Vec<u8>,
    pub replies: Vec<Vec<u8>>,
}

pub fn file(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/ldms/transcripts/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

pub fn conversation(name: &str) -> Vec<Exchange> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for line in file(&format!("{name}.hex")).lines() {
        let (side, hex) = line.split_once("> ").unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let frame = (0..hex.len()).step_by(2).map(byte).collect();
        match side {
            "C" => exchanges.push(Exchange { request: frame, replies: Vec::new() }),
            _ => exchanges.last_mut().unwrap().replies.push(frame),
        }
    }
    exchanges
}

pub fn read_frame(stream: &mut TcpStream) -> Option<Vec<u8>> {
    let mut frame = vec![0; 8];
    stream.read_exact(&mut frame).ok()?;
    frame.resize(u32::from_be_bytes(frame[4..].try_into().unwrap()) as usize, 0);
    stream.read_exact(&mut frame[8..]).ok()?;
    Some(frame)
}

/// Serves one connection and returns the port. A request that the real client did not send, byte
/// for byte apart from its tokens, ends the connection.
pub fn serve(exchanges: Vec<Exchange>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        while let Some(request) = read_frame(&mut stream) {
            let recorded = exchanges.iter().find(|e| essence(&e.request) == essence(&request));
            for mut reply in recorded.expect("an unrecorded request").replies.clone() {
                match reply[1] {
                    // Authentication has no tokens.
                    MESSAGE if reply[35] == AUTH => {}
                    MESSAGE => reply[24..32].copy_from_slice(&request[24..32]),
                    SHARE => reply[40..48].copy_from_slice(&request[24..32]),
                    READ_REPLY => reply[8..20].copy_from_slice(&request[8..20]),
                    _ => {}
                }
                stream.write_all(&reply).unwrap();
            }
        }
    });
    port
}

/// A request without what differs from run to run.
fn essence(frame: &[u8]) -> Vec<u8> {
    match frame[1] {
        // Up to the auth method's end; a greeting's length depends on the version.
        CONNECT => [&frame[20..32], &frame[36..45]].concat(),
        // A challenge is random.
        MESSAGE if frame[35] == AUTH && frame[44] == 1 => frame[32..48].to_vec(),
        // A request for pushes, without the reader's own region.
        SHARE => frame[40..].to_vec(),
        MESSAGE => [&frame[..8], &frame[20..24], &frame[32..]].concat(),
        _ => [&frame[..8], &frame[20..]].concat(),
    }
}

/// Overwrites `old` wherever the server sent it.
pub fn substitute(exchanges: &mut [Exchange], old: &[u8], new: &[u8]) {
    for frame in exchanges.iter_mut().flat_map(|exchange| &mut exchange.replies) {
        while let Some(at) = frame.windows(old.len()).position(|window| window == old) {
            frame[at..at + old.len()].copy_from_slice(new);
        }
    }
}
