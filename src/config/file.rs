//! Reading a file of settings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Result, error};

const MAX_BYTES: u64 = 16 << 20;

/// The whole file. An error does not name it.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| error!(InvalidArgument, "{cause}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(error!(InvalidArgument, "it is past the limit of 16 MiB"));
    }
    Ok(bytes)
}

/// The whole of a file of settings in UTF-8. An error does not name it.
pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?).map_err(|cause| error!(InvalidArgument, "{cause}"))
}
