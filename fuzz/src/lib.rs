//! What the fuzz targets share. Each has a function that makes its seeds, and one that checks an input.

pub mod conversation;
pub mod samples;

pub use libfuzzer_sys;

/// Declares a target.
#[macro_export]
macro_rules! target {
    ($seeds:path, $check:path) => {
        $crate::libfuzzer_sys::fuzz_target!(init: $crate::sow($seeds), |data: &[u8]| {
            let _ = $check(data);
        });
    };
}

/// Writes the seeds into the corpus, before the fuzzer reads it.
pub fn sow(seeds: fn() -> Vec<Vec<u8>>) {
    if let Ok(corpus) = std::env::var("FERRYMQ_FUZZ_CORPUS") {
        for (number, seed) in seeds().into_iter().enumerate() {
            std::fs::write(format!("{corpus}/seed-{number}"), seed).unwrap();
        }
    }
}

pub fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// An input's pieces. Each is a tag, a 16-bit length and that many bytes.
pub fn pieces(mut data: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, low, high], rest) = data.split_first_chunk()?;
        let length = usize::from(u16::from_le_bytes([low, high]));
        let piece;
        (piece, data) = rest.split_at(length.min(rest.len()));
        Some((tag, piece))
    })
}

pub fn put_piece(out: &mut Vec<u8>, tag: u8, piece: &[u8]) {
    out.push(tag);
    out.extend(u16::try_from(piece.len()).unwrap().to_le_bytes());
    out.extend(piece);
}
