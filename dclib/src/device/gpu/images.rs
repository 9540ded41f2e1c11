//! What can be told of PTX and of machine code without the driver.
#![forbid(unsafe_code)]

use hpvm_format::bundle;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
/// What `hipcc --genco` wraps its code objects in, plain or compressed.
const AMD_BUNDLE_MAGICS: [&[u8]; 2] = [b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"];

fn is_amd_bundle(bytes: &[u8]) -> bool {
    AMD_BUNDLE_MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

pub fn is_text(bytes: &[u8]) -> bool {
    !bytes.starts_with(ELF_MAGIC) && !bytes.starts_with(FATBIN_MAGIC) && !is_amd_bundle(bytes)
}

/// A code object runs on its own processor alone. `arch` is like `gfx90a:sramecc+:xnack-`, and an image
/// that names a feature needs it set that way.
pub fn amd_rank(image: &bundle::Image, arch: &str) -> Option<(u32, u32)> {
    let (mut own, mut wanted) = (arch.split(':'), str::from_utf8(image.arch()).ok()?.split(':'));
    let runs = own.next() == wanted.next()
        && wanted.clone().all(|feature| own.clone().any(|other| other == feature));
    runs.then(|| (wanted.count() as u32, 0))
}

/// The newest image that runs is the best, and of those one that needs no compiling. PTX runs on any
/// later device, and machine code within its major version. `sm_90a` runs on 9.0 alone.
pub fn cuda_rank(image: &bundle::Image, capability: u32) -> Option<(u32, u32)> {
    let arch = str::from_utf8(image.arch()).ok()?;
    let name = arch.strip_prefix("sm_").or(arch.strip_prefix("compute_"))?;
    let number: u32 = name.trim_end_matches(['a', 'f']).parse().ok()?;
    let is_ptx = is_text(image.bytes);
    let runs = match name.as_bytes().last()? {
        b'a' => number == capability,
        last => {
            number <= capability && ((is_ptx && *last != b'f') || number / 10 == capability / 10)
        }
    };
    runs.then_some((number, u32::from(!is_ptx)))
}

/// The driver is not told a binary's length, so it would read past the end of one that is cut short.
pub fn is_whole(binary: &[u8]) -> bool {
    let number = |at: usize, size: usize| {
        let bytes = binary.get(at..at + size)?;
        Some(bytes.iter().rfold(0, |value: u64, &byte| value << 8 | u64::from(byte)))
    };
    let table_end =
        |start, entry| number(start, 8)?.checked_add(number(entry, 2)? * number(entry + 2, 2)?);
    let end = if is_amd_bundle(binary) {
        Some(0)
    } else if binary.starts_with(ELF_MAGIC) {
        // The tables of segments and of sections come last.
        table_end(32, 54).zip(table_end(40, 58)).map(|(a, b)| a.max(b))
    } else {
        number(6, 2).zip(number(8, 8)).and_then(|(header, body)| body.checked_add(header))
    };
    end.is_some_and(|end| end <= binary.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_runs_where_nvidia_says_that_it_does() {
        let (ptx, cubin) = (&b".version 7.8"[..], &b"\x7fELF"[..]);
        let on = |capability, arch: &str, bytes| {
            let strings = vec![(&b"arch"[..], arch.as_bytes())];
            cuda_rank(&bundle::Image { strings, bytes, ..Default::default() }, capability)
        };
        assert!(
            on(90, "sm_90", cubin) > on(90, "sm_90", ptx)
                && on(90, "sm_90", ptx) > on(90, "sm_80", ptx)
        );
        assert!(on(120, "sm_75", ptx).is_some() && on(86, "sm_80", cubin).is_some());
        assert!(on(90, "sm_90a", ptx).is_some() && on(103, "sm_100f", ptx).is_some());
        for (arch, bytes) in
            [("sm_80", cubin), ("sm_120", ptx), ("sm_90a", ptx), ("gfx90a", cubin), ("", ptx)]
        {
            assert_eq!(on(100, arch, bytes), None, "{arch}");
        }
    }

    #[test]
    fn a_code_object_needs_its_processor_and_the_features_that_it_names() {
        let on = |arch: &str| {
            let strings = vec![(&b"arch"[..], arch.as_bytes())];
            amd_rank(&bundle::Image { strings, ..Default::default() }, "gfx90a:sramecc+:xnack-")
        };
        assert!(on("gfx90a:xnack-") > on("gfx90a") && on("gfx90a").is_some());
        assert_eq!([on("gfx90a:xnack+"), on("gfx908"), on("")], [None; 3]);
    }

    #[test]
    fn a_binary_that_is_cut_short_is_noticed() {
        let mut elf = [ELF_MAGIC, &[0; 124]].concat();
        (elf[40], elf[58], elf[60]) = (64, 64, 1);
        let fatbin = [FATBIN_MAGIC, &[1, 0, 16, 0], &8_u64.to_le_bytes(), &[0; 8]].concat();
        for whole in [elf, fatbin] {
            assert!(is_whole(&whole));
            assert!((4..whole.len()).all(|len| !is_whole(&whole[..len])));
        }
    }
}
