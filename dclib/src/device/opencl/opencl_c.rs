//! What libdclib knows of the language OpenCL C.
#![forbid(unsafe_code)]

use crate::device::module::ParameterShape;

macro_rules! header {
    ($name:literal) => {
        include_str!(concat!("../../../../dclib-cxx/include/hpvm_dclib/", $name))
    };
}

/// What `hpvm_dclib.h` gives to OpenCL C, in one text.
pub fn header() -> String {
    let parts = [
        header!("detail/platform.h"),
        header!("annotations.h"),
        header!("detail/relocation.h"),
        header!("detail/opencl_c.h"),
    ];
    let lines = parts.into_iter().flat_map(|part| part.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("#include \"")).collect()
}

pub fn with_quoted_header(text: &[u8]) -> Vec<u8> {
    const ANGLED: &[u8] = b"<hpvm_dclib.h>";
    let mut text = text.to_vec();
    for line in
        text.split_mut(|&byte| byte == b'\n').filter(|line| line.trim_ascii().starts_with(b"#"))
    {
        if let Some(at) = line.windows(ANGLED.len()).position(|part| part == ANGLED) {
            (line[at], line[at + ANGLED.len() - 1]) = (b'"', b'"');
        }
    }
    text
}

/// Of OpenCL C's scalar types, by name.
pub fn shape_of(name: &str) -> ParameterShape {
    let (is_float, size) = match name.trim_start_matches("unsigned ") {
        "char" | "uchar" => (false, 1),
        "short" | "ushort" => (false, 2),
        "int" | "uint" => (false, 4),
        "long" | "ulong" => (false, 8),
        "float" => (true, 4),
        "double" => (true, 8),
        _ => return ParameterShape { is_pointer: Some(false), ..ParameterShape::default() },
    };
    ParameterShape { is_pointer: Some(false), is_float: Some(is_float), size: Some(size) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_directive_gets_its_header_in_quotes() {
        let text = with_quoted_header(b" #include <hpvm_dclib.h>\n// <hpvm_dclib.h>\n");
        assert_eq!(text, b" #include \"hpvm_dclib.h\"\n// <hpvm_dclib.h>\n");
    }
}
