//! Makes a bundle from files.

use super::{
    Keys,
    files::{self, Output, Overwrite},
};
use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::shown_path,
};
use hpvm_format::bundle::{self, Image, ImageKind};
use std::{fs, os::unix::ffi::OsStrExt, path::Path};

pub fn pack(images: &[Keys], output: &Path) -> Result<(), Diagnostic> {
    let (mut bytes, mut inputs) = (Vec::new(), Vec::new());
    for keys in images {
        let strings = keys.strings.iter().map(|(key, value)| (&**key, &**value)).collect();
        let image =
            Image { offload_kind: keys.kind.unwrap_or_default(), strings, ..Image::default() };
        let Some(file) = keys.file.as_ref().filter(|_| !image.triple().is_empty()) else {
            return Err(keys
                .error("`file` and `triple` are both needed")
                .remedy("write it as --image=file=k.o,triple=nvptx64-nvidia-cuda,arch=sm_90"));
        };
        let code = fs::read(file).map_err(|error| {
            Diagnostic::error(Code::Input, format!("cannot read {}: {error}", shown_path(file)))
                .remedy("check the name after file=")
        })?;
        let image_kind = ImageKind::from_extension(file.extension().unwrap_or_default().as_bytes());
        bytes.extend(bundle::write(&[Image { image_kind, bytes: &code, ..image }]));
        inputs.push(file.clone());
    }
    let output = Output { path: output.into(), bytes: &bytes, overwrite: Overwrite::Named };
    files::write(&[output], inputs, None)
}
