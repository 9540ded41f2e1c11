//! The format for programs. The value is written as it is walked, without indentation.

use super::{
    group::{Group, Label},
    leaf::{Excerpt, Hex, Leaf},
    loaded::Loaded,
    tree::{Head, Sink, Tree},
    usage::{Row, Usage},
};
use crate::base::text::is_active;
use hpvm_format::{header::HAS_CHECKSUM, schema::TypeId, value::Number};
use serde_json::json;
use std::io::{self, Write};

pub fn write(
    out: &mut dyn Write,
    loaded: &Loaded,
    usage: &Usage,
    tree: &mut Tree,
) -> io::Result<()> {
    let (own, schema) = (&loaded.image().header, loaded.schema());
    // Many readers hold a number in 53 bits.
    let hex = |value: u64| format!("{value:016x}");
    let header = json!({
        "version": own.version,
        "size": own.size,
        "alignment": own.alignment,
        "fingerprint": hex(own.fingerprint),
        "checksum": (own.flags & HAS_CHECKSUM != 0).then(|| hex(own.checksum)),
        "base": format!("{:#x}", own.base),
        "root": own.root,
        "untracked": own.untracked,
    });
    let ty = json!({
        "name": *loaded.names.of(TypeId::ROOT),
        "size": schema[TypeId::ROOT].size,
        "alignment": schema[TypeId::ROOT].align,
        "library": schema.library().map(|library| library.name()),
    });
    let rows = |rows: &[Row]| -> Vec<_> {
        let row = |row: &Row| json!({"name": row.name, "bytes": row.bytes, "objects": row.objects});
        rows.iter().map(row).collect()
    };
    let parts = usage.parts.iter().map(|&(name, bytes)| (name, bytes));
    let bytes = json!({
        "total": own.size,
        "parts": serde_json::Value::from_iter(parts),
        "types": rows(&usage.types),
        "fields": rows(&usage.fields),
    });
    write!(out, "{{\"header\":{header},\n\"type\":{ty},\n\"bytes\":{bytes},\n")?;
    value(out, tree, "\n")
}

/// Ends the outermost object. `gap` goes between its members.
pub fn value(out: &mut dyn Write, tree: &mut Tree, gap: &str) -> io::Result<()> {
    write!(out, "\"value\":")?;
    tree.walk(&mut Json { out, open: Vec::new(), is_first: true })?;
    if let Some(others) = tree.others() {
        write!(out, ",{gap}\"others\":")?;
        tree.walk_others(&mut Json { out, open: Vec::new(), is_first: true }, &others)?;
    }
    writeln!(out, "}}")
}

#[derive(Clone, Copy)]
enum Open {
    Record,
    List,
    /// A list that is the `$value` of an object.
    WrappedList,
}

struct Json<'a> {
    out: &'a mut dyn Write,
    open: Vec<Open>,
    /// Nothing has been written yet in the innermost object or array.
    is_first: bool,
}

impl Json<'_> {
    fn put(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(text.as_bytes())
    }

    fn separate(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_first) { Ok(()) } else { self.put(",") }
    }

    fn begin(&mut self, bracket: &str) -> io::Result<()> {
        self.is_first = true;
        self.put(bracket)
    }

    fn end(&mut self, bracket: &str) -> io::Result<()> {
        self.is_first = false;
        self.put(bracket)
    }

    fn string(&mut self, characters: impl Iterator<Item = char>) -> io::Result<()> {
        let mut text = String::from('"');
        for c in characters {
            match c {
                '"' | '\\' => text.extend(['\\', c]),
                '\n' => text += "\\n",
                _ if is_active(c) => text += &format!("\\u{:04x}", c as u32),
                _ => text.push(c),
            }
        }
        text.push('"');
        self.put(&text)
    }

    fn key(&mut self, name: &str) -> io::Result<()> {
        self.separate()?;
        self.string(name.chars())?;
        self.put(":")
    }

    fn number(&mut self, key: &str, number: Option<usize>) -> io::Result<()> {
        let Some(number) = number else { return Ok(()) };
        self.key(key)?;
        write!(self.out, "{number}")
    }

    fn left_out(&mut self, count: usize) -> io::Result<()> {
        self.number("$left_out", Some(count).filter(|&count| count > 0))
    }

    fn label(&mut self, label: &Label) -> io::Result<()> {
        match label {
            Label::Root | Label::Index(_) => self.separate(),
            Label::Field(name) => self.key(name),
            Label::Target => self.key("$value"),
        }
    }

    /// The keys that say where a value is, if a pointer leads to it.
    fn place(&mut self, head: &Head) -> io::Result<()> {
        let (Some(at), link) = (head.at, head.link.unwrap_or_default()) else { return Ok(()) };
        self.number(if link.is_reference { "$ref" } else { "$at" }, Some(at))?;
        if let Some(ty) = &head.ty {
            self.key("$type")?;
            self.string(ty.chars())?;
        }
        self.number("$to", head.link.map(|link| link.to).filter(|&to| to != at))?;
        self.number("$count", link.count)?;
        if link.is_weak { self.key("$weak").and_then(|()| self.put("true")) } else { Ok(()) }
    }

    fn text(&mut self, Excerpt { text, tail, left_out }: Excerpt) -> io::Result<()> {
        let lossy = text.characters().map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER));
        let is_exact = tail.is_empty() && text.characters().all(|c| c.is_ok());
        if is_exact && left_out == 0 {
            return self.string(lossy);
        }
        self.begin("{")?;
        self.key("$text")?;
        self.string(lossy)?;
        if !is_exact {
            write!(self.out, ",\"$hex\":\"{}{}\"", Hex(text.bytes()), Hex(tail))?;
        }
        self.left_out(left_out)?;
        self.end("}")
    }

    fn float(&mut self, value: f64, leaf: &Leaf) -> io::Result<()> {
        match value {
            f64::INFINITY => self.put("\"Infinity\""),
            f64::NEG_INFINITY => self.put("\"-Infinity\""),
            _ if value.is_nan() => self.put("\"NaN\""),
            _ => write!(self.out, "{leaf}"),
        }
    }

    fn bare(&mut self, leaf: &Leaf) -> io::Result<()> {
        match *leaf {
            Leaf::Null | Leaf::Elsewhere => self.put("null"),
            Leaf::Number(Number::Single(value)) => self.float(value.into(), leaf),
            Leaf::Number(Number::Double(value)) => self.float(value, leaf),
            Leaf::Number(_) => write!(self.out, "{leaf}"),
            Leaf::Text(text) => self.text(text),
            Leaf::Bytes(bytes, left_out) => {
                write!(self.out, "{{\"$hex\":\"{}\"", Hex(bytes))?;
                self.left_out(left_out)?;
                self.end("}")
            }
            Leaf::Named(name, index) => {
                self.begin("{")?;
                self.key("$name")?;
                self.text(Excerpt::whole(hpvm_format::value::Text::terminated(
                    name.as_bytes(),
                    1,
                )))?;
                if let Some(index) = index {
                    self.key("$index")?;
                    write!(self.out, "{index}")?;
                }
                self.end("}")
            }
            Leaf::Untracked(bits) => write!(self.out, "{{\"$untracked\":\"{bits:#x}\"}}"),
        }
    }
}

impl Sink for Json<'_> {
    fn leaf(&mut self, head: &Head, leaf: &Leaf) -> io::Result<()> {
        self.label(&head.label)?;
        if head.at.is_none() {
            return self.bare(leaf);
        }
        self.begin("{")?;
        self.place(head)?;
        if !matches!(leaf, Leaf::Elsewhere) {
            self.key("$value")?;
            self.bare(leaf)?;
        }
        self.end("}")
    }

    fn open(&mut self, head: &Head, group: &Group) -> io::Result<()> {
        self.label(&head.label)?;
        if !group.is_record() && head.at.is_none() {
            self.open.push(Open::List);
            return self.begin("[");
        }
        self.begin("{")?;
        self.place(head)?;
        if group.is_record() {
            self.open.push(Open::Record);
            return Ok(());
        }
        self.open.push(Open::WrappedList);
        self.key("$value")?;
        self.begin("[")
    }

    fn close(&mut self, left_out: usize) -> io::Result<()> {
        let end = match self.open.pop() {
            Some(Open::List) => "]",
            Some(Open::WrappedList) => "]}",
            Some(Open::Record) | None => {
                return self.left_out(left_out).and_then(|()| self.end("}"));
            }
        };
        if left_out > 0 {
            self.separate()?;
            write!(self.out, "{{\"$left_out\":{left_out}}}")?;
        }
        self.end(end)
    }
}
