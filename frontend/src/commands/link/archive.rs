//! Writes static archives in the GNU format. `ar` would need each member as a file, and the
//! compiler's own plugin to index those from `-flto`; here the original's index is kept.

use super::inputs::Unit;
use object::archive::MAGIC;
use std::io::Write;

const HEADER_SIZE: usize = 60;

/// Each member comes with its name.
pub fn write<'a>(members: impl IntoIterator<Item = (Vec<u8>, &'a Unit)>) -> Vec<u8> {
    let (mut names, mut units) = (Vec::new(), Vec::new());
    for (name, unit) in members {
        units.push((format!("/{}", names.len()), unit));
        names.extend(name.iter().map(|&byte| if b"/\n".contains(&byte) { b'_' } else { byte }));
        names.extend(b"/\n");
    }
    let mut archive = MAGIC.to_vec();
    if units.is_empty() {
        return archive;
    }
    let stored = |size: usize| HEADER_SIZE + size.next_multiple_of(2);
    let symbols = || units.iter().flat_map(|(_, unit)| &unit.index);
    let text: Vec<u8> = symbols().flat_map(|name| name.iter().copied().chain([0])).collect();
    let count = symbols().count();
    let first = |word| MAGIC.len() + stored(word * (count + 1) + text.len()) + stored(names.len());
    let size: usize = units.iter().map(|(_, unit)| stored(unit.bytes.len())).sum();
    let (index_name, word) =
        if u32::try_from(first(4) + size).is_ok() { ("/", 4) } else { ("/SYM64/", 8) };
    let number = |value: usize| (value as u64).to_be_bytes().into_iter().skip(8 - word);

    let (mut index, mut offset) = (Vec::from_iter(number(count)), first(word));
    for (_, unit) in &units {
        index.extend(unit.index.iter().flat_map(|_| number(offset)));
        offset += stored(unit.bytes.len());
    }
    index.extend(&text);
    archive.reserve(offset);
    append(&mut archive, index_name, &index);
    append(&mut archive, "//", &names);
    for (name, unit) in &units {
        append(&mut archive, name, &unit.bytes);
    }
    archive
}

/// An archive of these members under their own names.
pub fn of<'a>(units: impl IntoIterator<Item = &'a Unit>) -> Vec<u8> {
    write(units.into_iter().map(|unit| (unit.name.clone(), unit)))
}

fn append(archive: &mut Vec<u8>, name: &str, bytes: &[u8]) {
    let _ = writeln!(archive, "{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`", 0, 644, bytes.len());
    archive.extend_from_slice(bytes);
    archive.extend((bytes.len() % 2 == 1).then_some(b'\n'));
}
