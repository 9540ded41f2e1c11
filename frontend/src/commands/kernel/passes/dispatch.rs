//! Turns each virtual call, and each call through a pointer, into a switch of direct calls.
//!
//! On a device a vtable pointer or a function pointer holds a `Token`, which leads nowhere. So every
//! other read of a vtable becomes a switch too. The cases are the classes and functions that a
//! snapshot may hold, and those that the kernels' own code names.

use super::{
    constants::Initializers,
    markers::failing,
    vtables::{Vtables, is_vtable},
};
use crate::commands::kernel::ir::{
    Call, Function, Instruction, Module, Op, Type, demangled, listed, names, renamed,
};
use hpvm_format::kernels::{Details, Token};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The classes' vtables and the functions that a snapshot may lead to, by their symbols.
pub type Tokens = BTreeMap<String, Token>;

const SWITCH: &str = "@hpvm_dc.switch";
const CAST: &str = "@__dynamic_cast";
/// The bases of the libraries' control blocks. A snapshot's have nothing to destroy.
const CONTROL_BLOCKS: [&str; 4] =
    ["_Sp_counted_base", "__shared_count", "__shared_weak_count", "sp_counted_base"];

/// A switch takes the vtable pointer or the address, and then these.
#[derive(Clone, PartialEq)]
struct Switch {
    result: Type,
    parameters: Vec<Type>,
    kind: Kind,
}

#[derive(Clone, PartialEq)]
enum Kind {
    /// With the class's metadata, and the function's offset in its vtable.
    Virtual(String, i64),
    Pointer,
    /// Reads the word at this offset from a vtable pointer.
    Word(i64),
    /// Reads a function, for a pointer to a member whose type has this metadata.
    Member(String),
    /// With the two `type_info`s.
    Cast(String, String),
}

enum Case {
    Call(String),
    Constant(String),
    Move(i64),
}

/// An address in a vtable.
#[derive(Clone)]
struct Derived {
    pointer: String,
    offset: Option<i64>,
    ty: Option<String>,
}

struct Program<'a> {
    module: &'a mut Module,
    tokens: &'a Tokens,
    vtables: BTreeMap<String, Vtables>,
    /// The functions whose addresses are taken.
    taken: BTreeSet<String>,
    switches: Vec<Switch>,
}

fn token_of(tokens: &Tokens, name: &str) -> u64 {
    tokens.get(name).map_or_else(|| Token::of_symbol(&name[1..]).0, |token| token.0)
}

fn as_pointer(number: impl std::fmt::Display) -> String {
    format!("inttoptr (i64 {number} to ptr)")
}

/// Follows an instruction that may load a vtable pointer, move it, or say which class it is of.
fn follow(
    instruction: &Instruction,
    is_thunk: bool,
    derived: &mut HashMap<String, Derived>,
    module: &Module,
) -> Option<()> {
    let name = instruction.result.as_ref()?;
    let is_used = names(&instruction.text).any(|own| derived.contains_key(own));
    // Older versions of clang do not name the pointer that a thunk loads.
    let may_be_pointer =
        name.starts_with("%vtable") || (is_thunk && !instruction.text.contains(".addr"));
    let found = match (is_used || may_be_pointer).then(|| instruction.op())? {
        Op::Load { ty: Type::Pointer(_), .. } if !is_used => {
            Derived { pointer: name.clone(), offset: Some(0), ty: None }
        }
        Op::Element { ty, base, indexes } => {
            let own = derived.get(base.text)?.clone();
            let step =
                indexes.first()?.integer().map(|index| index * module.layouts.size(&ty) as i64);
            Derived { offset: own.offset.zip(step).map(|(a, b)| a + b), ..own }
        }
        Op::Call(call) if call.name()?.ends_with(".type.test") => {
            let ty = instruction.text.split_once("metadata ")?.1.rsplit_once(')')?.0;
            let pointer = derived.get(call.arguments.first()?.text)?.pointer.clone();
            derived
                .values_mut()
                .filter(|own| own.pointer == pointer)
                .for_each(|own| own.ty = Some(ty.into()));
            return None;
        }
        _ => return None,
    };
    derived.insert(name.clone(), found).map(drop)
}

impl Program<'_> {
    fn switch(&mut self, result: &Type, parameters: Vec<Type>, kind: Kind) -> String {
        let switch = Switch { result: result.clone(), parameters, kind };
        let index =
            self.switches.iter().position(|own| *own == switch).unwrap_or(self.switches.len());
        self.switches.extend((index == self.switches.len()).then_some(switch));
        format!("call {result} {SWITCH}{index}")
    }

    fn call(&mut self, call: &Call, key: &str, kind: Kind) -> String {
        let parameters = call.arguments.iter().map(|own| own.ty.clone()).collect();
        let arguments = [format!("ptr {key}")]
            .into_iter()
            .chain(call.arguments.iter().map(|own| own.to_string()));
        format!("{}({})", self.switch(&call.result, parameters, kind), listed(arguments))
    }

    fn replace_lookups(&mut self, function: &mut Function) {
        let is_thunk = ["@_ZTv", "@_ZTc"].iter().any(|start| function.name.starts_with(start));
        let (mut derived, mut virtuals) = (HashMap::new(), HashMap::new());
        function.rewrite(|instruction| {
            follow(instruction, is_thunk, &mut derived, self.module);
            let code = match (instruction.is("load") || instruction.is("call"))
                .then(|| instruction.op())?
            {
                Op::Load { ty, from, .. } => match derived.get(from.text)?.clone() {
                    Derived { pointer, offset: Some(offset @ 0..), ty: Some(class) } => {
                        virtuals.insert(
                            instruction.result.clone()?,
                            (pointer, Kind::Virtual(class, offset)),
                        );
                        return Some(String::new());
                    }
                    Derived { pointer, offset: Some(offset @ ..0), .. } => {
                        format!(
                            "{}(ptr {pointer})",
                            self.switch(&ty, Vec::new(), Kind::Word(offset))
                        )
                    }
                    Derived { offset: None, ty: Some(member), .. } => {
                        format!("{}({from})", self.switch(&ty, Vec::new(), Kind::Member(member)))
                    }
                    _ => return None,
                },
                Op::Call(call) => match (call.name(), &call.arguments[..]) {
                    (Some(name), _) if name.ends_with(".type.test") => "add i1 true, false".into(),
                    (Some(CAST), [object, from, to, _]) => {
                        let own = format!("{}.vptr", instruction.result.as_ref()?);
                        let kind = Kind::Cast(from.text.into(), to.text.into());
                        let switch = self.switch(&call.result, vec![object.ty.clone()], kind);
                        return Some(format!(
                            "{own} = load ptr, {object}, align 8\n{}{switch}(ptr {own}, {object})",
                            instruction.assigned()
                        ));
                    }
                    (None, _) if !call.is_variadic && !call.callee.text.starts_with("asm ") => {
                        let through = (call.callee.text.into(), Kind::Pointer);
                        let (key, kind) =
                            virtuals.get(call.callee.text).cloned().unwrap_or(through);
                        self.call(&call, &key, kind)
                    }
                    _ => return None,
                },
                _ => return None,
            };
            Some(instruction.assigned() + &code)
        });
    }

    /// Puts tokens in the place of the addresses in a text, except for a function that it calls.
    fn with_tokens(&mut self, text: &str, mut is_call: bool) -> String {
        let text = renamed(text, |name| {
            let is_function = self.module.functions.contains_key(name);
            if name.starts_with(SWITCH)
                || !(is_function || is_vtable(name))
                || std::mem::take(&mut is_call)
            {
                is_call &= !name.starts_with('@');
                return None;
            }
            let token = token_of(self.tokens, name);
            if is_function {
                self.taken.insert(name.into());
            } else if !self.vtables.contains_key(name) {
                self.vtables
                    .extend(Vtables::read(self.module, name, token).map(|own| (name.into(), own)));
            }
            Some(as_pointer(token))
        });
        text.replace(", inrange i", ", i")
    }

    fn visit(&mut self, name: &str) {
        if let Some(mut function) = self.module.functions.get(name).cloned() {
            self.replace_lookups(&mut function);
            for instruction in function.instructions_mut().filter(|own| own.text.contains('@')) {
                let is_call = instruction.call().is_some_and(|call| call.name().is_some());
                instruction.text = self.with_tokens(&instruction.text, is_call);
            }
            self.module.functions.insert(name.into(), function);
        } else if let Some(value) =
            self.module.globals.get(name).and_then(|own| own.initializer.clone())
        {
            // `Vtables` reads the bases of a `type_info`, and no kernel does.
            let is_missing = |other: &str| {
                name.starts_with("@_ZTI")
                    && other.starts_with("@_ZTI")
                    && !self.module.is_defined(other)
            };
            let value = renamed(&value, |other| is_missing(other).then(|| "null".into()));
            let value = self.with_tokens(&value, false);
            self.module.globals.entry(name.into()).and_modify(|own| own.initializer = Some(value));
        }
    }

    /// The word at `offset` from each vtable pointer whose type `is_wanted`.
    fn words(&self, offset: i64, is_wanted: impl Fn(&str) -> bool) -> BTreeMap<u64, &str> {
        let each =
            self.vtables.values().flat_map(|own| own.points.iter().map(move |point| (own, point)));
        let wanted = each.filter(|(_, (_, ty))| is_wanted(ty));
        let words = wanted
            .filter_map(|(own, &(at, _))| Some((own.token + at as u64, own.word(at + offset)?)));
        words.filter(|(_, word)| !word.starts_with("@__cxa_")).collect()
    }

    fn cases(&self, switch: &Switch) -> Vec<(u64, Case)> {
        let fits = |name: &str| {
            self.module.functions.get(name).is_some_and(|own| {
                let parameters = own.parameters.iter().map(|own| &own.ty);
                own.result == switch.result && !own.is_variadic && parameters.eq(&switch.parameters)
            })
        };
        let constant = |word: &str| match (word.parse::<i64>(), &switch.result) {
            (Ok(number), Type::Pointer(_)) => Some(as_pointer(number)),
            (Ok(_), _) => Some(word.into()),
            (_, Type::Pointer(_)) if word.starts_with("@_ZTI") => Some(word.into()),
            _ => None,
        };
        match &switch.kind {
            Kind::Virtual(class, offset) => {
                // A thunk may be only declared, without its parameters.
                let words = self
                    .words(*offset, |ty| ty == class)
                    .into_iter()
                    .filter(|own| own.1.starts_with('@'));
                words.map(|(key, name)| (key, Case::Call(name.into()))).collect()
            }
            Kind::Pointer => {
                let functions = self.taken.iter().filter(|name| fits(name));
                functions
                    .map(|name| (token_of(self.tokens, name), Case::Call(name.clone())))
                    .collect()
            }
            Kind::Word(offset) => {
                let words = self.words(*offset, |ty| !ty.ends_with(".virtual\"")).into_iter();
                words
                    .filter_map(|(key, word)| Some((key, Case::Constant(constant(word)?))))
                    .collect()
            }
            Kind::Member(member) => {
                let words = self.words(0, |ty| ty == member).into_iter();
                words.map(|(key, name)| (key, Case::Constant(name.into()))).collect()
            }
            Kind::Cast(from, to) => {
                let mut cases = Vec::new();
                for own in self.vtables.values() {
                    let casts = own.casts(self.module, from, to).unwrap_or_default().into_iter();
                    let case = |distance: Option<_>| {
                        distance.map_or(Case::Constant("null".into()), Case::Move)
                    };
                    cases.extend(
                        casts.map(|(point, distance)| (own.token + point as u64, case(distance))),
                    );
                }
                cases
            }
        }
    }

    fn definition(&mut self, index: usize, causes: &mut Details) -> String {
        let switch @ Switch { result, parameters, kind } = &self.switches[index].clone();
        let parameters: Vec<_> =
            (0..).zip(parameters).map(|(at, ty)| (ty, format!("%given{at}"))).collect();
        let (mut blocks, mut cases) = (Vec::new(), String::new());
        for (key, case) in self.cases(switch) {
            let code = match case {
                Case::Call(name) => {
                    let own =
                        self.module.functions.get(&name).map_or(&[][..], |own| &own.parameters);
                    let attributes =
                        own.iter().map(|own| own.attributes.as_str()).chain(std::iter::repeat(""));
                    let arguments = parameters.iter().zip(attributes);
                    let arguments =
                        listed(arguments.map(|((ty, name), own)| format!("{ty} {own} {name}")));
                    format!("call {result} {name}({arguments})")
                }
                Case::Constant(value) => {
                    format!("bitcast {result} {} to {result}", self.with_tokens(&value, false))
                }
                Case::Move(distance) => format!("getelementptr i8, ptr %given0, i64 {distance}"),
            };
            let block = blocks.iter().position(|own| *own == code).unwrap_or(blocks.len());
            blocks.extend((block == blocks.len()).then_some(code));
            cases += &format!("i64 {key}, label %case{block} ");
        }
        let blocks = blocks.iter().enumerate().map(|(at, code)| match result {
            Type::Void => format!("case{at}:\n{code}\nret void\n"),
            _ => format!("case{at}:\n%result{at} = {code}\nret {result} %result{at}\n"),
        });
        let parameters = parameters.iter().map(|(ty, name)| format!(", {ty} {name}"));
        format!(
            "define {result} {SWITCH}{index}(ptr %key{}) {{
             start:
               %token = ptrtoint ptr %key to i64
               switch i64 %token, label %unknown [ {cases}]
             {}unknown:
               {}
               unreachable
             }}",
            parameters.collect::<String>(),
            blocks.collect::<String>(),
            failing(causes.number_of(&cause(kind)))
        )
    }
}

fn cause(kind: &Kind) -> String {
    const UNSEEN: &str = "an object whose class the bundle has not seen, or that is destroyed";
    match kind {
        Kind::Virtual(class, _) if CONTROL_BLOCKS.iter().any(|own| class.contains(own)) => {
            "it drops the last shared_ptr to an object, and a kernel cannot free one".into()
        }
        Kind::Virtual(..) | Kind::Member(_) => format!("it makes a virtual call on {UNSEEN}"),
        Kind::Pointer => "it calls through a pointer that is null, or leads to a function that the bundle has not seen".into(),
        Kind::Word(_) => format!("it reads the vtable of {UNSEEN}"),
        Kind::Cast(_, to) => format!(
            "it casts to `{}` an object of a class that the bundle has not seen with all its bases",
            demangled(to).replace("typeinfo for ", "")
        ),
    }
}

/// Rewrites all that `roots` reach, through the switches too. `causes` gets a text for each kind of
/// failure. It gives the tokens that the switches know.
pub fn run(
    module: &mut Module,
    roots: &[String],
    tokens: &Tokens,
    initializers: &Initializers,
    causes: &mut Details,
) -> Vec<Token> {
    let seen = tokens
        .iter()
        .filter(|(name, _)| module.is_defined(name) || module.functions.contains_key(*name));
    let seen: Vec<_> = seen.collect();
    let mut program = Program {
        module,
        tokens,
        vtables: BTreeMap::new(),
        taken: BTreeSet::new(),
        switches: Vec::new(),
    };
    seen.iter().for_each(|(name, _)| _ = program.with_tokens(name, false));
    let (mut visited, mut pending) = (BTreeSet::new(), roots.to_vec());
    loop {
        while let Some(name) = pending.pop() {
            if !name.starts_with(SWITCH) && visited.insert(name.clone()) {
                program.visit(&name);
                pending.extend(program.module.named_by(&name).map(Into::into));
                pending.extend(initializers.get(&name).cloned());
            }
        }
        let taken = program.taken.len();
        for index in 0..program.switches.len() {
            let (text, name) = (program.definition(index, causes), format!("{SWITCH}{index}"));
            program.module.add(&text);
            // A case that ends the recursion is then a plain call, which needs no frame.
            program
                .module
                .functions
                .entry(name.clone())
                .and_modify(|own| own.attributes.push("alwaysinline".into()));
            pending.extend(
                program
                    .module
                    .named_by(&name)
                    .filter(|&own| !visited.contains(own))
                    .map(Into::into),
            );
        }
        if pending.is_empty() && taken == program.taken.len() {
            return seen.into_iter().map(|(_, &token)| token).collect();
        }
    }
}
