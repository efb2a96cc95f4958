//! The binary encoding of messages and checkpoint records. It is positional: field order matters.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode_value(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data is serializable")
}

/// Returns the value at the start of `bytes`, which this build has encoded, and the remaining bytes.
pub fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> (T, &[u8]) {
    postcard::take_from_bytes(bytes).expect("all ranks run the same version")
}
