//! Says how two versions of some types differ, and whether `migrate` converts the one to the other.

mod version;

pub use version::{Version, is_snapshot};

use crate::base::diagnostic::{Code, Diagnostic};
use hpvm_format::{
    Refusal,
    header::MAX_SIZE,
    image::Image,
    migrate::{Change, Migration, are_versions},
    schema::{Description, TypeId},
};
use serde_json::json;
use std::fmt::Write;

/// The worst comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Same,
    Migrates,
    Refused,
}

/// For one root of the old version.
#[derive(PartialEq, Eq)]
pub struct Comparison {
    pub verdict: Verdict,
    old: String,
    /// `None` if nothing in the new version stands for it.
    new: Option<String>,
    changes: Vec<Change>,
    problems: Vec<String>,
    has_values: bool,
}

fn compare_one(
    old: &Version,
    root: TypeId,
    new: &Version,
    other: TypeId,
) -> Result<Comparison, Refusal> {
    let image = old.snapshot.as_deref().map(Image::new).transpose()?;
    let stored = image
        .as_ref()
        .map_or(Ok(old.description(root)), |image| Description::decode(image.schema()))?;
    let migration = Migration::new(stored, new.target(other), new)?;
    let (is_same, mut refusals) = (migration.is_needless(), migration.refusals());
    if let Some(image) = image.as_ref().filter(|_| !is_same && migration.check().is_ok()) {
        // Only the classes that it really leads to count.
        refusals = Vec::from_iter(migration.apply(image, Vec::new(), MAX_SIZE).err());
    }
    let problem = |own: &Refusal| own.message().trim_start_matches("cannot migrate: ").to_owned();
    Ok(Comparison {
        verdict: if is_same {
            Verdict::Same
        } else if refusals.is_empty() {
            Verdict::Migrates
        } else {
            Verdict::Refused
        },
        old: old.schema.name(root),
        new: Some(new.schema.name(other)),
        changes: if is_same { Vec::new() } else { migration.changes().into() },
        problems: refusals.iter().filter(|_| !is_same).map(problem).collect(),
        has_values: image.is_some(),
    })
}

/// Each of the old roots, or the one that is called `only`, is compared with the new one that suits it best.
pub fn compare(
    old: &Version,
    new: &Version,
    only: Option<&str>,
) -> Result<Vec<Comparison>, Diagnostic> {
    let bare = |name: &str| name.replace(' ', "");
    let is_wanted =
        |&&root: &&TypeId| only.is_none_or(|name| bare(name) == bare(&old.schema.name(root)));
    let mut all = Vec::new();
    for &root in old.roots.iter().filter(is_wanted) {
        let is_its = |&&other: &&TypeId| {
            are_versions((&old.schema, root), (&new.schema, other))
                || (new.roots.len() == 1 && (old.roots.len() == 1 || only.is_some()))
        };
        let each = new.roots.iter().filter(is_its).map(|&other| compare_one(old, root, new, other));
        let each = each
            .collect::<Result<Vec<_>, _>>()
            .map_err(|why| Diagnostic::error(Code::Snapshot, why.to_string()))?;
        let name = old.schema.name(root);
        all.push(each.into_iter().min_by_key(|own| own.verdict).unwrap_or_else(|| Comparison {
            verdict: Verdict::Refused,
            problems: vec![format!(
                "`{name}` is no root of the new version; if it has been renamed, mark it HPVM_WAS({name}), and otherwise \
                 choose another root with --root"
            )],
            old: name,
            new: None,
            changes: Vec::new(),
            has_values: false,
        }));
    }
    if all.is_empty() {
        let names =
            Vec::from_iter(old.roots.iter().map(|&root| format!("`{}`", old.schema.name(root))));
        let error = Diagnostic::error(
            Code::Flag,
            format!("the old version has no root called `{}`", only.unwrap_or_default()),
        );
        return Err(error.remedy(format!("name one of {}", names.join(", "))));
    }
    Ok(all)
}

pub fn text(all: &[Comparison]) -> String {
    let mut out = String::new();
    for own in all {
        let verdict = match own.verdict {
            Verdict::Same => "is the same",
            Verdict::Migrates if own.has_values => "migrates",
            Verdict::Migrates => "migrates, if its values fit",
            Verdict::Refused => "does not migrate",
        };
        let _ = writeln!(out, "`{}` {verdict}", own.old);
        let changes = own.changes.iter().map(|change| (change.kind.name(), &change.text));
        for (kind, text) in changes.chain(own.problems.iter().map(|text| ("refused", text))) {
            let _ = writeln!(out, "  {kind:9}  {text}");
        }
    }
    out
}

pub fn to_json(all: &[Comparison]) -> String {
    let name = |verdict| match verdict {
        Verdict::Same => "same",
        Verdict::Migrates => "migrates",
        Verdict::Refused => "refused",
    };
    let change =
        |own: &Change| json!({"kind": own.kind.name(), "subject": own.subject, "text": own.text});
    let root = |own: &Comparison| {
        json!({
            "old": own.old,
            "new": own.new,
            "verdict": name(own.verdict),
            "values_checked": own.has_values,
            "changes": Vec::from_iter(own.changes.iter().map(change)),
            "problems": own.problems,
        })
    };
    let verdict = all.iter().map(|own| own.verdict).max().unwrap_or(Verdict::Same);
    format!(
        "{:#}\n",
        json!({"verdict": name(verdict), "roots": Vec::from_iter(all.iter().map(root))})
    )
}
