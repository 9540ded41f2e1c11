//! Lets a pass assign a name in several places, and move code away from its definitions.

use super::{
    flow,
    function::{Function, Instruction},
    layout::Layouts,
    op::Op,
    syntax::{Type, listed, prefixed, renamed},
};
use std::collections::{BTreeMap, HashMap};

pub type Variables = BTreeMap<String, Type>;

/// The parameters and results of a function.
pub fn values(function: &Function, layouts: &Layouts) -> Variables {
    let results = function
        .instructions()
        .filter_map(|own| Some((own.result.clone()?, layouts.result_of(&own.op())?)));
    function
        .parameters
        .iter()
        .map(|own| (own.name.clone(), own.ty.clone()))
        .chain(results)
        .collect()
}

/// Code that copies a value of any type.
pub fn assignment(name: &str, ty: &Type, value: &str) -> String {
    format!("{name} = select i1 true, {ty} {value}, {ty} {value}\n")
}

fn phi_text<'a>(ty: &Type, edges: impl Iterator<Item = (String, &'a str)>) -> String {
    format!("phi {ty} {}", listed(edges.map(|(value, from)| format!("[ {value}, {from} ]"))))
}

/// Gives each assignment of a variable a name of its own that starts with `prefix`, and each use the
/// value that was assigned last. That is undefined where there is none.
pub fn restore(function: &mut Function, variables: &Variables, prefix: &str) {
    flow::put_in_order(function);
    let live = flow::live_at_starts(function, |name| variables.contains_key(name));
    let predecessors = flow::reversed(&flow::successors(function));
    let labels: Vec<_> = function.blocks.iter().map(|block| block.label.clone()).collect();
    let mut numbers = 0..;
    let mut fresh =
        |name: &str| prefixed(name, &format!("{prefix}{}.", numbers.next().unwrap_or(0)));
    let value_in = |values: &HashMap<String, String>, name: &str| {
        variables.contains_key(name).then(|| values.get(name).map_or("undef".into(), Clone::clone))
    };
    let (mut at_ends, mut joined) = (Vec::<HashMap<String, String>>::new(), Vec::new());
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let mut values: HashMap<_, _> = match predecessors[index][..] {
            [] => {
                function.parameters.iter().map(|own| (own.name.clone(), own.name.clone())).collect()
            }
            [only] => {
                let known = live[index].iter().filter_map(|name| at_ends[only].get_key_value(name));
                known.map(|(name, value)| (name.clone(), value.clone())).collect()
            }
            _ => {
                let each = live[index].iter().map(|name| (name.clone(), fresh(name)));
                each.inspect(|(name, new)| joined.push((index, name.clone(), new.clone())))
                    .collect()
            }
        };
        for instruction in &mut block.instructions {
            if !instruction.is("phi") {
                instruction.text = renamed(&instruction.text, |name| value_in(&values, name));
            }
            if let Some(name) =
                instruction.result.as_mut().filter(|own| variables.contains_key(*own))
            {
                let new = fresh(name);
                values.insert(std::mem::replace(name, new.clone()), new);
            }
        }
        at_ends.push(values);
    }
    let indexes: HashMap<_, _> = labels.iter().map(String::as_str).zip(0_usize..).collect();
    for phi in function.blocks.iter_mut().flat_map(|block| block.phis()) {
        if let Op::Phi(ty, edges) = phi.op() {
            let edges = edges.iter().map(|&(ref value, from)| {
                (value_in(&at_ends[indexes[from]], value.text).unwrap_or(value.text.into()), from)
            });
            phi.text = phi_text(&ty, edges);
        }
    }
    for (index, name, new) in joined {
        let edges = predecessors[index].iter().map(|&from| {
            (value_in(&at_ends[from], &name).unwrap_or_default(), labels[from].as_str())
        });
        let text = phi_text(&variables[&name], edges);
        let phi = Instruction { result: Some(new), text, attachments: String::new() };
        function.blocks[index].instructions.insert(0, phi);
    }
    while remove_needless_phis(function) {}
}

/// Those that choose between themselves and one other value. Says whether there were any.
fn remove_needless_phis(function: &mut Function) -> bool {
    fn resolved<'a>(same: &'a HashMap<String, String>, name: &'a str) -> &'a str {
        std::iter::successors(Some(name), |&own| same.get(own).map(String::as_str))
            .last()
            .unwrap_or(name)
    }
    let mut same = HashMap::new();
    for block in &mut function.blocks {
        block.instructions.retain(|instruction| {
            let phi = instruction.is("phi").then(|| instruction.op());
            let (Some(Op::Phi(_, edges)), Some(name)) = (phi, &instruction.result) else {
                return true;
            };
            let values = edges.iter().map(|(value, _)| resolved(&same, value.text));
            let mut others = values.filter(|value| value != name);
            let first = others.next().unwrap_or("undef").to_owned();
            others.any(|value| value != first) || same.insert(name.clone(), first).is_some()
        });
    }
    function.rename(|name| same.contains_key(name).then(|| resolved(&same, name).into()));
    !same.is_empty()
}

#[cfg(test)]
mod tests {
    use super::{super::module::Module, *};

    #[test]
    fn a_variable_that_changes_in_a_loop_gets_a_phi_and_one_that_does_not_gets_none() {
        let mut module = Module::default();
        module.add(
            "define i32 @f(i32 %n) {
             start:
               %i = add i32 0, 0
               br label %loop
             loop:
               %i = add i32 %i, %n
               br i1 undef, label %loop, label %end
             end:
               ret i32 %i
             }",
        );
        let function = module.functions.get_mut("@f").unwrap();
        let variables = values(function, &module.layouts);
        restore(function, &variables, "v");
        let code: Vec<_> = function.instructions().map(Instruction::to_string).collect();
        assert_eq!(
            code[2..4],
            ["%v1.i = phi i32 [ %v0.i, %start ], [ %v3.i, %loop ]", "%v3.i = add i32 %v1.i, %n"]
        );
        assert_eq!(code[5], "ret i32 %v3.i");
    }
}
