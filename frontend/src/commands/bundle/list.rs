//! Describes images, to people and to programs.

use super::{
    Container, Selection,
    container::Found,
    describe::{MAX_TEXT, short},
};
use crate::base::diagnostic::Diagnostic;
use serde_json::{Map, Value, json};
use std::fmt::Write;

const HEADINGS: [&str; 7] = ["index", "triple", "arch", "kind", "format", "bytes", "member"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn list(
    container: &Container,
    selection: &Selection,
    format: Format,
) -> Result<String, Diagnostic> {
    if let Some(keys) = selection.keys.iter().find(|keys| keys.file.is_some()) {
        return Err(keys
            .error("`list` writes no file")
            .remedy("leave file= out, or use `extract`"));
    }
    let all = container.images()?;
    let images = selection.apply(container, &all)?.unnamed;
    Ok(match format {
        Format::Text => table(&images),
        Format::Json => {
            let lines: Vec<_> = images.into_iter().map(|found| json(found).to_string()).collect();
            format!("[\n{}\n]\n", lines.join(",\n"))
        }
    })
}

fn json(&Found { index, member, ref image }: &Found) -> Value {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let keys = image.strings.iter().map(|(key, value)| (text(key), text(value).into()));
    json!({
        "index": index,
        "member": member.map(|member| text(&member.name)),
        "triple": text(image.triple()),
        "arch": text(image.arch()),
        "kind": image.offload_kind.to_string(),
        "format": image.image_kind.to_string(),
        "flags": image.flags,
        "bytes": image.bytes.len(),
        "keys": keys.collect::<Map<_, _>>(),
    })
}

fn row(&Found { index, member, ref image }: &Found) -> [String; HEADINGS.len()] {
    let cell = |text: &[u8]| if text.is_empty() { "-".into() } else { short(text) };
    [
        index.to_string(),
        cell(image.triple()),
        cell(image.arch()),
        image.offload_kind.to_string(),
        image.image_kind.to_string(),
        image.bytes.len().to_string(),
        member.map(|member| cell(&member.name)).unwrap_or_default(),
    ]
}

fn table(images: &[&Found]) -> String {
    let has_members = images.iter().any(|found| found.member.is_some());
    let columns = HEADINGS.len() - usize::from(!has_members);
    let mut widths = HEADINGS.map(str::len);
    for found in images {
        for (width, cell) in widths.iter_mut().zip(row(found)) {
            *width = cell.chars().count().clamp(*width, MAX_TEXT);
        }
    }
    let line = |cells: [String; HEADINGS.len()]| {
        let cells = cells[..columns].iter().zip(widths);
        let padded: Vec<_> = cells.map(|(cell, width)| format!("{cell:width$}")).collect();
        padded.join("  ").trim_end().to_owned() + "\n"
    };
    let mut text = line(HEADINGS.map(String::from));
    for found in images {
        text += &line(row(found));
        for &(key, value) in &found.image.strings {
            if !matches!(key, b"triple" | b"arch") {
                let _ =
                    writeln!(text, "{:2$}  {}", "", short(key) + "=" + &short(value), widths[0]);
            }
        }
    }
    text
}
