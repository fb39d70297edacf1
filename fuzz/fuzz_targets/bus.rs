//! The bus's end of connections: whatever two clients say, it comes to rest and its store opens again.
#![no_main]

use ferrymq_fuzz::conversation::{Bus, recordings};
use ferrymq_fuzz::pieces;

const SWITCH_CLIENT: u8 = 0xff;
const RECONNECT: u8 = 0xfe;
const TOGGLE_FULL_DISK: u8 = 0xfd;

fn seeds() -> Vec<Vec<u8>> {
    recordings().map(|it| it.from_client).collect()
}

fn check(data: &[u8]) {
    let mut bus = Bus::start(Default::default()).unwrap();
    let mut peers = [bus.connect(), bus.connect()];
    for (tag, piece) in pieces(data) {
        match tag {
            SWITCH_CLIENT => peers.reverse(),
            RECONNECT => {
                bus.broker.disconnect(peers[0]);
                peers[0] = bus.connect();
            }
            TOGGLE_FULL_DISK => bus.disk.full ^= true,
            _ => _ = bus.hear(peers[0], tag, piece).unwrap(),
        }
    }
    peers.into_iter().for_each(|it| bus.broker.disconnect(it));
    bus.rest().unwrap();
    Bus::start(bus.disk.logs).unwrap().rest().unwrap();
}

ferrymq_fuzz::target!(seeds, check);
