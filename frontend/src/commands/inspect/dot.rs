//! The format for Graphviz. An object is a node, a pointer an edge, and a part a dashed edge.

use super::{
    group::{Group, Label},
    leaf::Leaf,
    text::{Flat, description, leaf_line},
    tree::{Head, Sink, Tree},
};
use std::{
    collections::{BTreeMap, HashSet},
    io::{self, Write},
};

pub fn write(out: &mut dyn Write, tree: &mut Tree) -> io::Result<()> {
    writeln!(out, "digraph snapshot {{\n  rankdir=LR;\n  node [shape=box];")?;
    let mut graph = Graph {
        out,
        open: Vec::new(),
        flat: None,
        named: HashSet::new(),
        referred_to: BTreeMap::new(),
        count: 0,
    };
    tree.walk(&mut graph)?;
    tree.others().map_or(Ok(()), |others| tree.walk_others(&mut graph, &others))?;
    // These targets are left out, or are a part of a node.
    for (at, title) in graph.referred_to.iter().filter(|(at, _)| !graph.named.contains(at)) {
        writeln!(graph.out, "  at{at} [label=\"{}\", style=dotted];", quoted(title))?;
    }
    writeln!(graph.out, "}}")
}

/// Graphviz reads HTML's entities in any label. A line break here ends a left-aligned line.
fn quoted(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\l")
}

/// An edge says the rest.
fn unlinked(head: &Head) -> Head {
    Head { label: Label::Root, ty: head.ty.clone(), at: head.at, link: None }
}

struct Node {
    id: String,
    label: String,
}

struct Graph<'a> {
    out: &'a mut dyn Write,
    open: Vec<Node>,
    /// The open group that is one line, and whether that has a node to itself.
    flat: Option<(Flat, bool)>,
    /// The offsets that have a node.
    named: HashSet<usize>,
    referred_to: BTreeMap<usize, String>,
    count: usize,
}

impl Graph<'_> {
    fn add(&mut self, text: &str) {
        if let Some(node) = self.open.last_mut() {
            node.label += text;
        }
    }

    fn edge(&mut self, head: &Head, to: &str) -> io::Result<()> {
        let Some(Node { id, .. }) = self.open.last() else { return Ok(()) };
        let style = match head.link {
            None => ", style=dashed",
            Some(link) if link.is_weak => ", arrowhead=empty",
            Some(_) => "",
        };
        writeln!(self.out, "  {id} -> {to} [label=\"{}\"{style}];", quoted(&head.label.to_string()))
    }

    fn open_node(&mut self, head: &Head) -> io::Result<()> {
        self.count += 1;
        let id = match head.at {
            Some(at) if self.named.insert(at) => format!("at{at}"),
            _ => format!("n{}", self.count),
        };
        self.edge(head, &id)?;
        let title = description(&unlinked(head)).join(" ");
        self.open.push(Node { id, label: if title.is_empty() { title } else { title + "\n" } });
        Ok(())
    }

    fn close_node(&mut self) -> io::Result<()> {
        let Some(Node { id, label }) = self.open.pop() else { return Ok(()) };
        writeln!(self.out, "  {id} [label=\"{}\"];", quoted(&label))
    }
}

impl Sink for Graph<'_> {
    fn leaf(&mut self, head: &Head, leaf: &Leaf) -> io::Result<()> {
        if let Some((flat, _)) = &mut self.flat {
            let piece = flat.leaf(head, leaf);
            self.add(&piece);
            return Ok(());
        }
        match head.link {
            Some(link) if link.is_reference && !self.open.is_empty() => {
                if !self.named.contains(&link.to) {
                    self.referred_to.insert(link.to, leaf_line(&unlinked(head), leaf));
                }
                self.edge(head, &format!("at{}", link.to))
            }
            None if head.at.is_none() && !self.open.is_empty() => {
                self.add(&format!("{}: {leaf}\n", head.label));
                Ok(())
            }
            _ => {
                self.open_node(head)?;
                self.add(&format!("{leaf}\n"));
                self.close_node()
            }
        }
    }

    fn open(&mut self, head: &Head, group: &Group) -> io::Result<()> {
        let is_flat = group.is_flat || group.len == 0;
        let has_node = !is_flat || head.at.is_some() || self.open.is_empty();
        if has_node {
            self.open_node(head)?;
        } else {
            self.add(&format!("{}: ", head.label));
        }
        if is_flat {
            let (flat, start) = Flat::open(group);
            self.add(start);
            self.flat = Some((flat, has_node));
        }
        Ok(())
    }

    fn close(&mut self, left_out: usize) -> io::Result<()> {
        match self.flat.take() {
            Some((flat, has_node)) => {
                self.add(&(flat.close(left_out) + "\n"));
                if !has_node {
                    return Ok(());
                }
            }
            None if left_out > 0 => self.add(&format!("... {left_out} more\n")),
            None => {}
        }
        self.close_node()
    }
}
