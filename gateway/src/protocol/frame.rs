//! Framing: a packet travels as frames of at most 16 MB less one byte, and ends with a shorter frame.

pub const HEADER: usize = 4;
pub const MAX_PAYLOAD: usize = 0xff_ffff;

/// The payload length and sequence number of the frame that `bytes` begin with.
pub fn header(bytes: &[u8]) -> Option<(usize, u8)> {
    let &[a, b, c, sequence] = bytes.first_chunk()?;
    Some((u32::from_le_bytes([a, b, c, 0]) as usize, sequence))
}

pub fn header_for(length: usize, sequence: &mut u8) -> [u8; HEADER] {
    let [a, b, c, _] = (length as u32).to_le_bytes();
    let header = [a, b, c, *sequence];
    *sequence = sequence.wrapping_add(1);
    header
}

/// Appends the packet that `write` makes, numbering its frames from `sequence`.
pub fn put(out: &mut Vec<u8>, sequence: &mut u8, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER]);
    write(out);
    let length = out.len() - start - HEADER;
    if length < MAX_PAYLOAD {
        out[start..start + HEADER].copy_from_slice(&header_for(length, sequence));
        return;
    }
    let payload = out.split_off(start + HEADER);
    out.truncate(start);
    for offset in (0..=length).step_by(MAX_PAYLOAD) {
        let part = &payload[offset..length.min(offset + MAX_PAYLOAD)];
        out.extend_from_slice(&header_for(part.len(), sequence));
        out.extend_from_slice(part);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_of_whole_frames_ends_with_an_empty_one() {
        let (mut out, mut sequence) = (Vec::new(), 255);
        put(&mut out, &mut sequence, |p| p.resize(p.len() + MAX_PAYLOAD, 7));
        assert_eq!(header(&out), Some((MAX_PAYLOAD, 255)));
        assert_eq!(out[HEADER + MAX_PAYLOAD..], [0, 0, 0, 0]);
        assert_eq!(sequence, 1);
    }
}
