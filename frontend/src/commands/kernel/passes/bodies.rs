//! Copies a kernel's code for each of its two entry points, and decides what `use_on_device` does.

use super::{
    failures,
    markers::{BARRIER, USE},
    stack,
};
use crate::commands::kernel::ir::{Function, Module, Parameter, Type, listed};
use hpvm_format::kernels::{self, Kernel};
use std::collections::{BTreeMap, BTreeSet};

const USE_UPLOADED: &str = "@hpvm_dc_use_uploaded";
const USE_ANY: &str = "@hpvm_dc_use_any";

/// Who launches an entry point.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// It has relocated each snapshot.
    Loader,
    /// The user's own host code.
    User,
}

impl Caller {
    /// What takes the kernel's parameters, given the name of the function that is copied.
    pub fn start(self, run: &str) -> String {
        format!("{run}.{}", if self == Self::Loader { "loader" } else { "user" })
    }

    /// What that calls, which has the kernel's code.
    pub fn body(self, run: &str) -> String {
        self.start(run) + ".body"
    }
}

/// The fingerprints of the roots that the code asks for.
pub fn wanted_roots(module: &Module) -> BTreeSet<u64> {
    let uses =
        module.definitions().flat_map(Function::instructions).filter_map(|own| own.call_of(USE));
    uses.filter_map(|call| Some(call.arguments.get(1)?.integer()? as u64)).collect()
}

/// The arguments of the use of each snapshot, if they can all be made before the kernel's start. Then a
/// kernel that has barriers and no other way to fail is spared the loop of `barriers`.
fn early_uses(
    module: &Module,
    function: &Function,
    snapshots: &[String],
) -> Option<BTreeMap<String, String>> {
    function.globals().any(|name| name == BARRIER).then_some(())?;
    let others =
        module.reached([function.name.as_str()]).into_iter().filter(|&own| own != function.name);
    let is_only_cause = failures::causes(module, &function.name).is_empty()
        && !stack::is_needed(module, &function.name)
        && others.flat_map(|own| module.named_by(own)).all(|own| own != USE);
    is_only_cause.then_some(())?;
    let mut uses = BTreeMap::new();
    for call in function.instructions().filter_map(|own| own.call_of(USE)) {
        let (buffer, arguments) = (call.arguments[0].text.to_owned(), listed(&call.arguments));
        let is_known = snapshots.contains(&buffer)
            && call.arguments[1..].iter().all(|own| own.integer().is_some());
        (is_known && *uses.entry(buffer).or_insert(arguments.clone()) == arguments).then_some(())?;
    }
    Some(uses)
}

pub fn add(module: &mut Module, run: &str, kernel: &Kernel, caller: Caller) {
    let mut body = Function {
        name: caller.body(run),
        linkage: "internal".into(),
        ..module.functions[run].clone()
    };
    body.attributes.push("alwaysinline".into());
    let parameters = listed(body.parameters.iter().map(|own| format!("{} {}", own.ty, own.name)));
    let snapshots = body.parameters.iter().zip(&kernel.parameters);
    let snapshots: Vec<_> = snapshots
        .filter(|own| *own.1 == kernels::Parameter::Snapshot)
        .map(|own| own.0.name.clone())
        .collect();
    let of_parameter = if caller == Caller::Loader { USE_UPLOADED } else { USE_ANY };
    let early = early_uses(module, &module.functions[run], &snapshots).unwrap_or_default();
    body.rewrite(|instruction| {
        let call = instruction.call_of(USE)?;
        let buffer = call.arguments[0].text;
        let code = match early.keys().position(|own| own == buffer) {
            Some(index) => format!("bitcast ptr %dc.root{index} to ptr"),
            None if snapshots.iter().any(|own| own == buffer) => call.of(of_parameter),
            None => return None,
        };
        Some(instruction.assigned() + &code)
    });
    let mut code = String::new();
    for (index, arguments) in early.values().enumerate() {
        let name = format!("%dc.root{index}");
        code += &format!("{name} = call ptr {of_parameter}({arguments})\n");
        body.parameters.push(Parameter { ty: Type::Pointer(0), attributes: String::new(), name });
    }
    let arguments = listed(body.parameters.iter().map(|own| format!("{} {}", own.ty, own.name)));
    let start = caller.start(run);
    module.add(&format!(
        "declare ptr {USE_UPLOADED}(ptr, i64, i64)
         define void {start}({parameters}) {{\ndc.start:\n{code}call void {}({arguments})\nret void\n}}",
        body.name
    ));
    module.functions.entry(start).and_modify(|own| own.attributes.clone_from(&body.attributes));
    module.functions.insert(body.name.clone(), body);
}

/// Any other use may be of a snapshot that lies in an array or in another snapshot.
pub fn relocate_the_rest(module: &mut Module) {
    module.rename_uses(|name| (name == USE).then(|| USE_ANY.into()));
    module.add(&format!("declare ptr {USE_ANY}(ptr, i64, i64)"));
}
