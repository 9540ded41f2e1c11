//! Lowers the classes that have an `HPVM_MODEL`, the user's or one in `hpvm_dclib/adapters`.
//!
//! `scope` gives a model's names their meaning for one class, and `entries` turns its statements into
//! members. A class may have several models, for a library's versions, and gets the first that fits.

mod entries;
mod scope;

use super::{
    Kind, Problem,
    lowerer::{Lowerer, Site},
    syntax::{self, Model},
};
use crate::{
    base::diagnostic::{Code, Diagnostic},
    generate::layout::{LayoutId, Program},
    toolchain::HEADERS,
};
use scope::Misfit;
use std::sync::LazyLock;

const REMEDY: &str = "correct the HPVM_MODEL, or add one for this layout";
const LIBRARY_REMEDY: &str = "use a version and settings of the library that the adapter has been tested with, \
     or write an HPVM_MODEL or an hpvm::stored_as for the class";

pub fn built_in() -> &'static [Model] {
    static ALL: LazyLock<Vec<Model>> = LazyLock::new(|| {
        let adapters = HEADERS.iter().filter(|(name, _)| name.starts_with("hpvm_dclib/adapters/"));
        let texts = adapters.flat_map(|(_, text)| syntax::texts_in(text));
        texts.map(|text| Model::parse(&text).expect("an adapter's model is sound")).collect()
    });
    &ALL
}

/// Also gives the error of each that is wrong whatever its class is like.
pub fn of_user(program: &Program) -> (Vec<Model>, Vec<Diagnostic>) {
    let (mut models, mut mistakes) = (Vec::new(), Vec::new());
    for own in &program.models {
        let (why, remedy) = match Model::parse(&own.text) {
            // The file has included the adapter.
            Ok(model) if built_in().contains(&model) => continue,
            Ok(model) if own.has_class => {
                models.push(Model { location: own.location.clone(), ..model });
                continue;
            }
            Ok(model) => (
                format!("is for `{}`, which is no class or class template here", model.class),
                "write the class's own name, and not an alias, with all its namespaces",
            ),
            Err(why) => {
                (why, "see \"Teaching the tool a type\" in the manual for what a model may say")
            }
        };
        let error = Diagnostic::error(Code::Annotation, format!("this HPVM_MODEL {why}"));
        mistakes.push(error.at(own.location.clone()).remedy(remedy));
    }
    (models, mistakes)
}

/// Whether an annotation is on one of its fields, or of its own inner classes'. It recurses on how types nest.
fn is_annotated(program: &Program, id: LayoutId, arguments: &[LayoutId]) -> bool {
    let record = program[id].record().filter(|_| !arguments.contains(&id));
    let is_inside = |inner| is_annotated(program, program.without_extents(inner), arguments);
    record.is_some_and(|own| {
        own.bases.iter().any(|base| is_inside(base.layout))
            || own.fields.iter().any(|field| {
                field.is_reinterpreted() || !field.statements.is_empty() || is_inside(field.layout)
            })
    })
}

/// A type and its template arguments, at any depth.
fn with_arguments(program: &Program, id: LayoutId, into: &mut Vec<LayoutId>) {
    for argument in program[id].record().into_iter().flat_map(|own| own.type_arguments()) {
        if !into.contains(&argument) {
            into.push(argument);
            with_arguments(program, argument, into);
        }
    }
}

/// `None` if the class has no model, or the program says in another way how to copy it.
pub fn apply(lowerer: &mut Lowerer, id: LayoutId, site: Site) -> Option<Kind> {
    let (program, stated) = (lowerer.program, lowerer.stated);
    let record = program[id].record()?;
    let mut models = stated.iter().filter(|model| model.is_for(&record.name)).peekable();
    let is_built_in = models.peek()?.location.is_none();
    let mut arguments = Vec::new();
    with_arguments(program, id, &mut arguments);
    let is_annotated = is_annotated(program, id, &arguments);
    let is_hooked = program[id].has_hook || program.filled_by_hooks.contains(&record.name);
    if is_built_in && (is_annotated || is_hooked) {
        return None;
    }
    let problem = |cause: String, remedy| {
        let code = if is_built_in { Code::Model } else { Code::Annotation };
        Some(Kind::Unknown(Problem { code, cause: cause.into(), remedy }))
    };
    if is_annotated {
        let cause = "has both an HPVM_MODEL and annotations on its fields";
        return problem(cause.into(), "move the annotations into the model");
    }
    if is_built_in {
        lowerer.modelled.insert(id);
    }
    let mut reasons = Vec::new();
    for model in models.filter(|model| model.location.is_none() == is_built_in) {
        match entries::lower(lowerer, model, id, site) {
            Ok(record) => return Some(Kind::Record(record)),
            Err(Misfit::Refused(why)) => {
                return problem(
                    why,
                    "use another type, or mark the field HPVM_SKIP to leave it out",
                );
            }
            Err(Misfit::Unlike(why)) => reasons.push(match &model.location {
                Some(own) => format!("the one at {}:{} {why}", own.file.display(), own.line),
                None => format!("one {why}"),
            }),
        }
    }
    let (whose, remedy) =
        if is_built_in { ("of its adapter", LIBRARY_REMEDY) } else { ("for it", REMEDY) };
    problem(format!("fits no HPVM_MODEL {whose}: {}", reasons.join("; ")), remedy)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_adapters_models_are_read() {
        let has = |class: &str| super::built_in().iter().any(|model| model.class == class);
        let classes = [
            "absl::InlinedVector",
            "arma::Mat",
            "boost::optional",
            "nlohmann::basic_json",
            "cv::Mat",
        ];
        assert!(classes.into_iter().all(has));
    }
}
