/// Mends the checksums of a capture file, so that a mutation reaches the code behind them. The
/// fuzzer includes this too.
fn reseal(file: &mut [u8]) {
    let mut at = 16;
    while file.starts_with(b"DCLKCAPT") && at + 24 <= file.len() {
        let (header, rest) = file[at..].split_at_mut(24);
        let words = u32::from_le_bytes([header[12], header[13], header[14], header[15]]);
        let payload = &rest[..rest.len().min(words as usize * 4)];
        header[16..20].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let sum = crc32fast::hash(&header[..20]);
        header[20..].copy_from_slice(&sum.to_le_bytes());
        at += 24 + payload.len();
    }
}
