//! `list`, `info` and `clean`, which take no part in a topic.

use super::errors::{about, failure};
use crate::{
    base::diagnostic::{Code, Diagnostic},
    commands::inspect::names::Names,
};
use hpvm_format::schema::{Description, TypeId};
use hpvm_topic::{Access, Count, Domain, Endpoint, Name, Status};
use std::fmt::Write;

fn type_of(status: &Status) -> String {
    match Description::decode(&status.description) {
        _ if status.is_stale => "(stale)".into(),
        Ok(description) => Names::new(&description.schema).of(TypeId::ROOT).to_string(),
        Err(_) => "(none yet)".into(),
    }
}

/// A topic that cannot be read is a warning.
pub fn list(access: Access) -> Result<(String, Vec<Diagnostic>), Diagnostic> {
    let (names, mut warnings) = (Name::all(access).map_err(failure)?, Vec::new());
    let width = names.iter().map(|name| name.to_string().chars().count()).fold(5, usize::max);
    let mut text =
        format!("{:width$}  publishers  subscribers  published        bytes  type\n", "topic");
    for name in &names {
        match Status::read(name) {
            Ok(Some(status)) => {
                let Status { publishers, subscribers, published, bytes, .. } = &status;
                let (publishers, subscribers, ty) =
                    (publishers.len(), subscribers.len(), type_of(&status));
                let _ = writeln!(
                    text,
                    "{name:width$}  {publishers:10}  {subscribers:11}  {published:9}  {bytes:11}  {ty}"
                );
            }
            Ok(None) => {}
            Err(error) => warnings.push(about(name)(error).into_warning()),
        }
    }
    Ok((text, warnings))
}

pub fn info(name: &[u8], access: Access) -> Result<String, Diagnostic> {
    let name = Name::new(name, access).map_err(failure)?;
    let status = Status::read(&name).map_err(about(&name))?.ok_or_else(|| {
        Diagnostic::error(Code::Topic, format!("there is no topic \"{name}\""))
            .remedy("`hetero-dc topic list` shows yours, and with --group your group's")
    })?;
    let mut text = String::new();
    let mut row =
        |title: &str, value: &dyn std::fmt::Display| _ = writeln!(text, "{title:15} {value}");
    row("topic", &name);
    row("file", &name.path().display());
    row("type", &type_of(&status));
    row("shared bytes", &status.bytes);
    if status.is_stale {
        return Ok(text + "No process uses it; `hetero-dc topic clean` removes it.\n");
    }
    row("segments", &status.segments);
    row("published", &status.published);
    row("keep last", &status.keep_last);
    row("held", &status.held);
    row("copies", &status.counts[Count::Copies as usize]);
    row("private copies", &status.counts[Count::PrivateCopies as usize]);
    let place = |own: &Endpoint| {
        let domain = match own.domain {
            Domain::Host => "host",
            Domain::OpenCl => "OpenCL",
            Domain::Cuda => "CUDA",
            Domain::Hip => "HIP",
        };
        format!("process {}, {domain}", own.process)
    };
    status.publishers.iter().for_each(|own| row("publisher", &place(own)));
    for own @ Endpoint { depth, holds_back, waiting, dropped, .. } in &status.subscribers {
        let policy = if *holds_back { "holds back" } else { "drops the oldest" };
        row(
            "subscriber",
            &format!(
                "{}, depth {depth}, {policy}, {waiting} waiting, {dropped} dropped",
                place(own)
            ),
        );
    }
    Ok(text)
}

/// Without a name it takes all topics, and one that it cannot clean is a warning.
pub fn clean(name: Option<&[u8]>, access: Access) -> Result<(String, Vec<Diagnostic>), Diagnostic> {
    let names =
        name.map_or_else(|| Name::all(access), |name| Name::new(name, access).map(|own| vec![own]));
    let (mut text, mut warnings) = (String::new(), Vec::new());
    for own in &names.map_err(failure)? {
        match hpvm_topic::clean(own).map_err(about(own)) {
            Ok(true) => _ = writeln!(text, "removed {own}"),
            Ok(false) => {}
            Err(error) if name.is_some() => return Err(error),
            Err(error) => warnings.push(error.into_warning()),
        }
    }
    Ok((text, warnings))
}
