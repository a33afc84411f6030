//! A record's value as the write buffer and the read cache hold it.

use bytes::Bytes;

const SHORT_BYTES: usize = 46;

/// A short one lies in its table. Following a pointer to it would cost more than all the rest of a look-up.
#[derive(Clone)]
pub enum Value {
    Short(u8, [u8; SHORT_BYTES]),
    Long(Bytes),
}

impl Value {
    pub fn joined(parts: [&[u8]; 2]) -> Self {
        let (mut bytes, middle) = ([0; SHORT_BYTES], parts[0].len());
        let Some(used) = bytes.get_mut(..middle + parts[1].len()) else {
            return Self::Long(parts.concat().into());
        };
        used[..middle].copy_from_slice(parts[0]);
        used[middle..].copy_from_slice(parts[1]);
        Self::Short(used.len() as u8, bytes)
    }

    /// From `start` on. A long one is not copied.
    pub fn into_bytes(self, start: usize) -> Bytes {
        match self {
            Self::Short(..) => Bytes::copy_from_slice(&self[start..]),
            Self::Long(mut bytes) => {
                bytes::Buf::advance(&mut bytes, start);
                bytes
            }
        }
    }
}

impl From<Bytes> for Value {
    fn from(bytes: Bytes) -> Self {
        if bytes.len() <= SHORT_BYTES { Self::joined([&bytes, &[]]) } else { Self::Long(bytes) }
    }
}

impl std::ops::Deref for Value {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}
