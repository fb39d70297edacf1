//! A log in the database: a row of pieces, each of which ends with its checksum.

use redb::{ReadableTable, Table, TableDefinition};

/// The key is the log's number and the piece's.
pub const PIECES: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("pieces");
/// redb rounds each value up to a power of two, so a piece, with its key, just fits one.
const PIECE_BYTES: usize = (16 << 10) - 64;
/// Next to a large piece, even the smallest takes a page of twice this. So a log's last piece is
/// continued while it is shorter.
const SHORT_PIECE_BYTES: usize = 2 << 10;
const CHECKSUM_BYTES: usize = 4;

/// The keys of one log's pieces.
pub fn keys_of(log: u64) -> std::ops::RangeInclusive<(u64, u64)> {
    (log, 0)..=(log, u64::MAX)
}

/// What a piece holds of its log, unless it is damaged.
pub fn content_of(piece: &[u8]) -> Option<&[u8]> {
    let (content, sum) = piece.split_last_chunk()?;
    (crc32fast::hash(content).to_be_bytes() == *sum).then_some(content)
}

/// The logs, within a transaction that changes them.
pub struct Editor<'a> {
    pub table: Table<'a, (u64, u64), &'static [u8]>,
    pub next_piece: &'a mut u64,
    /// The length of all pieces.
    pub content: u64,
}

impl Editor<'_> {
    pub fn clear(&mut self, log: u64) -> Result<(), redb::Error> {
        Ok(self.table.retain_in(keys_of(log), |_, piece| {
            self.content -= piece.len() as u64;
            false
        })?)
    }

    pub fn append(&mut self, log: u64, parts: &[impl AsRef<[u8]>]) -> Result<(), redb::Error> {
        let mut piece = self.take_short_end(log)?;
        for mut part in parts.iter().map(AsRef::as_ref) {
            while let Some((start, rest)) = part.split_at_checked(PIECE_BYTES - piece.len()) {
                piece.extend_from_slice(start);
                self.insert(log, &mut piece)?;
                part = rest;
            }
            piece.extend_from_slice(part);
        }
        match piece.is_empty() {
            true => Ok(()),
            false => self.insert(log, &mut piece),
        }
    }

    /// A buffer for a piece. If the log's last is short and sound, that is moved into it.
    fn take_short_end(&mut self, log: u64) -> Result<Vec<u8>, redb::Error> {
        let mut piece = Vec::with_capacity(PIECE_BYTES + CHECKSUM_BYTES);
        let last = self.table.range(keys_of(log))?.next_back().transpose()?;
        let short = last.filter(|(_, last)| last.value().len() < SHORT_PIECE_BYTES);
        let taken = short.and_then(|(key, last)| {
            piece.extend_from_slice(content_of(last.value())?);
            Some(key.value())
        });
        if let Some(key) = taken {
            self.table.remove(key)?;
            self.content -= (piece.len() + CHECKSUM_BYTES) as u64;
        }
        Ok(piece)
    }

    fn insert(&mut self, log: u64, piece: &mut Vec<u8>) -> Result<(), redb::Error> {
        piece.extend(crc32fast::hash(piece).to_be_bytes());
        self.content += piece.len() as u64;
        *self.next_piece += 1;
        self.table.insert((log, *self.next_piece - 1), &piece[..])?;
        piece.clear();
        Ok(())
    }
}
