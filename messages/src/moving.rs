//! Moves a message between a topic's memory and a file's.

use hpvm_format::{
    Refusal, Result, WORD, bits,
    header::{self, Header},
    image::Image,
    symbols,
};

/// Makes the pointers of the snapshot in `bytes`, which start at a whole word, assume the address `base`. Its vtable
/// pointers become null.
pub fn relocate(bytes: &mut [u8], base: u64, uses: u32) -> Result {
    let Image { header, parts, .. } = Image::new(bytes)?;
    let (start, rest) = bytes.split_at_mut(header::SIZE);
    let (objects, tables) = rest.split_at_mut(parts.bitmap.start - header::SIZE);
    let tables: &mut [u64] =
        bytemuck::cast_slice_mut(&mut tables[..parts.classes.end - parts.bitmap.start]);
    let (bitmap, tables) = tables.split_at_mut(parts.bitmap.len() / WORD);
    let (unaligned, tables) = tables.split_at_mut(parts.unaligned_slots.len() / WORD);
    let (listed, classes) = tables.split_at_mut(parts.symbols.len() / WORD);
    symbols::set(objects, listed.as_chunks_mut().0, classes.as_chunks_mut().0, None)?;

    let aligned = bits::ones(bitmap.iter().copied()).map(|bit| bit * WORD);
    for at in aligned.chain(unaligned.iter().map(|&at| at as usize)) {
        let slot = symbols::slot(objects, at)
            .ok_or_else(|| Refusal::damaged("it lists a pointer outside its objects"))?;
        let pointer = u64::from_ne_bytes(*slot);
        if pointer != 0 {
            *slot = pointer.wrapping_sub(header.base).wrapping_add(base).to_ne_bytes();
        }
    }
    start.copy_from_slice(Header { base, uses, flags: 0, checksum: 0, ..header }.as_bytes());
    Ok(())
}

/// A copy that has nothing of its process in it, as a file has it.
pub fn at_rest(image: &Image) -> Result<Vec<u64>> {
    let mut words = Vec::new();
    words.try_reserve_exact(image.bytes.len() / WORD)?;
    words.extend(image.bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)));
    let bytes = bytemuck::cast_slice_mut(&mut words);
    relocate(bytes, 0, 0)?;
    let header = Header::read(bytes)?.with_checksum(&bytes[header::SIZE..]);
    bytes[..header::SIZE].copy_from_slice(header.as_bytes());
    Ok(words)
}
