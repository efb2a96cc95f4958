//! Files of checksummed blocks.
//!
//! A block starts with three little-endian words: the length of its payload, the complement of the
//! length, and the payload's XXH3. The payload is a postcard-encoded label followed by raw bytes. A
//! [`BlockDigest`] covers a sequence of blocks.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::CheckpointError;
use crate::support::encode_value;

const PREFIX_BYTES: usize = 24;
/// A manifest ends with a block that holds the digests of the manifest and of its data log.
const TRAILER_BYTES: usize = PREFIX_BYTES + size_of::<[BlockDigest; 2]>();

/// The bytes of a block, including its prefix.
pub struct FileBlock(Vec<u8>);

impl FileBlock {
    pub(super) fn new(label: &impl Serialize, raw: &[u8], seed: u64) -> FileBlock {
        let mut bytes = [&[0; PREFIX_BYTES], &encode_value(label)[..], raw].concat();
        let length = (bytes.len() - PREFIX_BYTES) as u64;
        let prefix = [length, !length, xxh3_64_with_seed(&bytes[PREFIX_BYTES..], seed)];
        bytes[..PREFIX_BYTES].copy_from_slice(prefix.map(u64::to_le_bytes).as_flattened());
        FileBlock(bytes)
    }

    pub(super) fn create_trailer(digests: [BlockDigest; 2], seed: u64) -> FileBlock {
        let words = digests.map(|digest| [digest.length, digest.hash].map(u64::to_le_bytes));
        FileBlock::new(&(), words.as_flattened().as_flattened(), seed)
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn get_word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[index])
    }

    /// Reads a block of at most `max_bytes` from `reader`, and verifies its checksum under `seed`.
    fn read_verified_block(
        reader: &mut impl Read,
        max_bytes: u64,
        seed: u64,
    ) -> io::Result<FileBlock> {
        let mut block = FileBlock(vec![0; PREFIX_BYTES]);
        reader.read_exact(&mut block.0)?;
        let length = block.get_word(0);
        // A corrupt length must not cause a large allocation.
        if length != !block.get_word(1) || length > max_bytes.saturating_sub(PREFIX_BYTES as u64) {
            return Err(ErrorKind::InvalidData.into());
        }
        block.0.resize(PREFIX_BYTES + length as usize, 0);
        reader.read_exact(&mut block.0[PREFIX_BYTES..])?;
        let is_intact = xxh3_64_with_seed(&block.0[PREFIX_BYTES..], seed) == block.get_word(2);
        if is_intact { Ok(block) } else { Err(ErrorKind::InvalidData.into()) }
    }

    /// Returns the label and the raw bytes, or `None` if the label does not decode as `T`.
    pub fn decode_label<T: DeserializeOwned>(&self) -> Option<(T, &[u8])> {
        postcard::take_from_bytes(&self.0[PREFIX_BYTES..]).ok()
    }
}

/// The total length of a sequence of blocks, and a hash of their prefixes.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct BlockDigest {
    pub length: u64,
    hash: u64,
}

impl BlockDigest {
    pub fn add_block(&mut self, block: &FileBlock) {
        self.length += block.0.len() as u64;
        self.hash = xxh3_64_with_seed(&block.0[..PREFIX_BYTES], self.hash);
    }

    /// Returns the digests in the trailer of the manifest at `path`: the manifest's, then the data
    /// log's.
    pub fn read_from_manifest(path: &Path, seed: u64) -> io::Result<[BlockDigest; 2]> {
        let mut file = File::open(path)?;
        let start = file
            .metadata()?
            .len()
            .checked_sub(TRAILER_BYTES as u64)
            .ok_or(ErrorKind::InvalidData)?;
        file.seek(SeekFrom::Start(start))?;
        let block = FileBlock::read_verified_block(&mut file, TRAILER_BYTES as u64, seed)?;
        if block.0.len() != TRAILER_BYTES || block.get_word(3) != start {
            return Err(ErrorKind::InvalidData.into());
        }
        Ok([3, 5].map(|index| BlockDigest {
            length: block.get_word(index),
            hash: block.get_word(index + 1),
        }))
    }
}

/// Reads the blocks that a digest covers. Each is verified against its checksum before it is
/// returned, and the last also against the digest.
pub struct BlockReader {
    path: PathBuf,
    file: Option<BufReader<File>>,
    seed: u64,
    expected: BlockDigest,
    actual: BlockDigest,
}

impl BlockReader {
    pub(super) fn new(path: PathBuf, expected: BlockDigest, seed: u64) -> BlockReader {
        BlockReader { path, file: None, seed, expected, actual: BlockDigest::default() }
    }

    fn read_block(&mut self) -> io::Result<FileBlock> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(BufReader::new(File::open(&self.path)?)),
        };
        let block = FileBlock::read_verified_block(
            file,
            self.expected.length - self.actual.length,
            self.seed,
        )?;
        self.actual.add_block(&block);
        let is_valid = self.actual.length < self.expected.length || self.actual == self.expected;
        if is_valid { Ok(block) } else { Err(ErrorKind::InvalidData.into()) }
    }
}

impl Iterator for BlockReader {
    type Item = Result<FileBlock, CheckpointError>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.actual.length < self.expected.length).then(|| {
            self.read_block().map_err(|error| {
                self.actual = self.expected;
                CheckpointError::from_io_error(&self.path, &error)
            })
        })
    }
}
