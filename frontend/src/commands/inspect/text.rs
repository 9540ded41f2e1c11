//! The format for people.

use super::{
    group::{Group, Label},
    leaf::Leaf,
    loaded::Loaded,
    tree::{Head, Sink, Tree},
    usage::{Row, Usage},
};
use hpvm_format::{
    header::{HAS_CHECKSUM, Header},
    schema::TypeId,
};
use std::{
    fmt::{self, Display},
    io::{self, Write},
};

/// A deeper line has its depth as a number, so that a long list takes linear space.
const MAX_INDENT: usize = 32;

pub fn header(out: &mut dyn Write, header: &Header) -> io::Result<()> {
    let checksum = match header.flags & HAS_CHECKSUM {
        0 => "none".into(),
        _ => format!("{:016x}", header.checksum),
    };
    writeln!(out, "header")?;
    let rows: [(_, &dyn Display); 8] = [
        ("version", &header.version),
        ("size", &header.size),
        ("alignment", &header.alignment),
        ("fingerprint", &format!("{:016x}", header.fingerprint)),
        ("checksum", &checksum),
        ("base", &format!("{:#x}", header.base)),
        ("root", &format!("@{}", header.root)),
        ("untracked", &header.untracked),
    ];
    rows.iter().try_for_each(|(name, value)| writeln!(out, "  {name:12} {value}"))
}

pub fn write(
    out: &mut dyn Write,
    loaded: &Loaded,
    usage: &Usage,
    tree: &mut Tree,
) -> io::Result<()> {
    header(out, &loaded.image().header)?;
    write!(out, "\ntype\n  {}", loaded.names.of(TypeId::ROOT))?;
    if let Some(library) = loaded.schema().library() {
        write!(out, ", with {}", library.name())?;
    }
    let size = loaded.image().bytes.len();
    let width = size.to_string().len();
    let share =
        |bytes: usize| format!("{bytes:width$} {:5.1}%", 100.0 * bytes as f64 / size as f64);
    writeln!(out, "\n\nbytes")?;
    for (name, bytes) in usage.parts.into_iter().chain([("total", size)]) {
        writeln!(out, "  {}  {name}", share(bytes))?;
    }
    for (title, rows) in [("type", &usage.types), ("field", &usage.fields)] {
        writeln!(out, "\nbytes by {title}")?;
        for Row { name, bytes, objects } in rows {
            let plural = if *objects == 1 { "" } else { "s" };
            match objects {
                0 => writeln!(out, "  {}  {name}", share(*bytes))?,
                _ => writeln!(out, "  {}  {name}: {objects} object{plural}", share(*bytes))?,
            }
        }
    }
    writeln!(out, "\nvalue")?;
    value(out, tree)
}

pub fn value(out: &mut dyn Write, tree: &mut Tree) -> io::Result<()> {
    let mut lines = Lines { out, depth: 0, flat: None };
    tree.walk(&mut lines)?;
    tree.others().map_or(Ok(()), |others| tree.walk_others(&mut lines, &others))
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(name) => f.write_str(name),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Target => f.write_str("*"),
        }
    }
}

/// A head without its label, as words: its type and offset, and where its pointer leads.
pub fn description(head: &Head) -> Vec<String> {
    let mut words = Vec::new();
    let link = head.link.unwrap_or_default();
    words.extend(link.is_weak.then(|| "weak".into()));
    words.extend(head.link.map(|_| if link.is_reference { "-> see" } else { "->" }.into()));
    words.extend(head.ty.as_deref().map(String::from));
    words.extend(head.at.map(|at| format!("@{at}")));
    if head.link.is_some() && head.at != Some(link.to) {
        words.push(format!("(to @{})", link.to));
    }
    words.extend(link.count.map(|count| format!("(count {count})")));
    words
}

/// A leaf without its label.
pub fn leaf_line(head: &Head, leaf: &Leaf) -> String {
    match (description(head).join(" "), leaf) {
        (words, Leaf::Elsewhere) => words,
        (words, _) if words.is_empty() => leaf.to_string(),
        (words, _) => format!("{words} = {leaf}"),
    }
}

/// Gives the pieces of a group that is written on one line.
pub struct Flat {
    is_record: bool,
    separator: &'static str,
}

impl Flat {
    pub fn open(group: &Group) -> (Self, &'static str) {
        let is_record = group.is_record();
        (Self { is_record, separator: "" }, if is_record { "{" } else { "[" })
    }

    pub fn leaf(&mut self, head: &Head, leaf: &Leaf) -> String {
        let separator = std::mem::replace(&mut self.separator, ", ");
        match self.is_record {
            true => format!("{separator}{}: {leaf}", head.label),
            false => format!("{separator}{leaf}"),
        }
    }

    pub fn close(self, left_out: usize) -> String {
        let end = if self.is_record { "}" } else { "]" };
        match left_out {
            0 => end.into(),
            _ => format!("{}... {left_out} more{end}", self.separator),
        }
    }
}

struct Lines<'a> {
    out: &'a mut dyn Write,
    depth: usize,
    flat: Option<Flat>,
}

impl Lines<'_> {
    fn indent(&mut self) -> io::Result<()> {
        const SPACES: &[u8] = &[b' '; 2 + 2 * MAX_INDENT];
        self.out.write_all(&SPACES[..2 + 2 * self.depth.min(MAX_INDENT)])?;
        if self.depth > MAX_INDENT { write!(self.out, "<{}> ", self.depth) } else { Ok(()) }
    }

    fn line(&mut self, head: &Head, rest: &str) -> io::Result<()> {
        self.indent()?;
        match head.label {
            Label::Root => write!(self.out, "{rest}"),
            _ if rest.is_empty() => write!(self.out, "{}:", head.label),
            _ => write!(self.out, "{}: {rest}", head.label),
        }
    }
}

impl Sink for Lines<'_> {
    fn leaf(&mut self, head: &Head, leaf: &Leaf) -> io::Result<()> {
        match &mut self.flat {
            Some(flat) => self.out.write_all(flat.leaf(head, leaf).as_bytes()),
            None => self.line(head, &leaf_line(head, leaf)).and_then(|()| writeln!(self.out)),
        }
    }

    fn open(&mut self, head: &Head, group: &Group) -> io::Result<()> {
        let mut words = description(head);
        if group.is_flat || group.len == 0 {
            let (flat, start) = Flat::open(group);
            words.push(start.into());
            self.flat = Some(flat);
            return self.line(head, &words.join(" "));
        }
        self.line(head, &words.join(" "))?;
        self.depth += 1;
        writeln!(self.out)
    }

    fn close(&mut self, left_out: usize) -> io::Result<()> {
        if let Some(flat) = self.flat.take() {
            return writeln!(self.out, "{}", flat.close(left_out));
        }
        if left_out > 0 {
            self.indent()?;
            writeln!(self.out, "... {left_out} more")?;
        }
        self.depth -= 1;
        Ok(())
    }
}
