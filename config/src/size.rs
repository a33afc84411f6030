//! Serialises sizes exactly. `ByteSize` itself rounds to one decimal, which would change a stored limit.

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const UNITS: [(u64, &str); 8] = [
    (bytesize::TIB, "TiB"),
    (bytesize::TB, "TB"),
    (bytesize::GIB, "GiB"),
    (bytesize::GB, "GB"),
    (bytesize::MIB, "MiB"),
    (bytesize::MB, "MB"),
    (bytesize::KIB, "KiB"),
    (bytesize::KB, "kB"),
];

pub fn serialize<T, S>(size: &T, serializer: S) -> Result<S::Ok, S::Error>
where
    T: Copy + Into<Option<ByteSize>>,
    S: Serializer,
{
    let text = (*size).into().map(|ByteSize(bytes)| {
        let exact = UNITS.into_iter().find(|(unit, _)| bytes >= *unit && bytes.is_multiple_of(*unit));
        let (unit, name) = exact.unwrap_or((1, "B"));
        format!("{} {name}", bytes / unit)
    });
    text.serialize(serializer)
}

pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(deserializer)
}
