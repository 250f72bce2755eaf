/// Fixes the checksums of a capture file or a raw dump 2, so that a mutation reaches the code behind
/// them. The fuzzer includes this too.
fn reseal(file: &mut [u8]) {
    let word = |bytes: &[u8]| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    let mut at = 16;
    while file.starts_with(b"DCLKCAPT") && at + 24 <= file.len() {
        let (header, rest) = file[at..].split_at_mut(24);
        let payload = &rest[..rest.len().min(word(&header[12..]) as usize * 4)];
        header[16..20].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let sum = crc32fast::hash(&header[..20]);
        header[20..].copy_from_slice(&sum.to_le_bytes());
        at += 24 + payload.len();
    }
    for at in 0..file.len().saturating_sub(27) {
        let (header, rest) = file[at..].split_at_mut(28);
        if header.starts_with(b"DCLKDUMP\x02\0\0\0") {
            let (mut first, mut second) = (word(&header[12..]), word(&header[16..]));
            for bytes in rest.chunks_exact(4).take(second as usize) {
                first = first.wrapping_add(word(bytes));
                second = second.wrapping_add(first);
            }
            header[20..24].copy_from_slice(&first.to_le_bytes());
            header[24..].copy_from_slice(&second.to_le_bytes());
        }
    }
}
