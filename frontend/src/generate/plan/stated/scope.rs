//! What the paths, types and expressions of a model mean for one class.

use crate::generate::{
    layout::{Argument, Field, LayoutId, POINTER_SIZE, Probe, Program, Shape},
    plan::{
        Expr,
        annotations::{field_value, find_field},
        expression::{self, Value},
        lowerer::Lowerer,
        syntax::{Model, call, split},
    },
};
use hpvm_format::containers::vector;
use std::collections::HashMap;

const FUNCTIONS: [&str; 6] = ["sizeof", "offsetof", "addressof", "size", "is", "is_pointer"];

pub enum Misfit {
    /// Completes "the model ...". Another may fit.
    Unlike(String),
    /// Completes "the field ...". The model says that this class cannot be copied.
    Refused(String),
}

impl<T: Into<String>> From<T> for Misfit {
    fn from(why: T) -> Self {
        Self::Unlike(why.into())
    }
}

/// A field, or an element of one, at some depth in the class.
#[derive(Clone, Copy)]
pub struct Place<'p> {
    pub offset: u64,
    pub layout: LayoutId,
    pub field: &'p Field,
    /// That the path has looked for the field in.
    pub holder: LayoutId,
}

pub struct Scope<'a, 'p> {
    pub lowerer: &'a mut Lowerer<'p>,
    pub program: &'p Program,
    pub class: LayoutId,
    is_users: bool,
    arguments: HashMap<&'a str, &'p [Argument]>,
    definitions: HashMap<&'a str, Value>,
}

impl<'a, 'p> Scope<'a, 'p> {
    pub fn new(
        lowerer: &'a mut Lowerer<'p>,
        model: &'a Model,
        class: LayoutId,
    ) -> Result<Self, String> {
        let program = lowerer.program;
        let all = program[class].record().map_or(&[][..], |record| &record.arguments);
        let mut arguments = HashMap::new();
        for (index, name) in model.parameters.iter().enumerate() {
            let own = if name.ends_with("...") { all.get(index..) } else { all.get(index..=index) };
            arguments
                .insert(name.as_str(), own.ok_or("names more template arguments than there are")?);
        }
        let (is_users, definitions) = (model.location.is_some(), HashMap::new());
        let mut scope = Self { lowerer, program, class, is_users, arguments, definitions };
        for (name, text) in &model.definitions {
            let value = scope.expression(text)?;
            scope.definitions.insert(name, (value, None));
        }
        Ok(scope)
    }

    /// `a.b[1]`.
    pub fn place(&self, path: &str) -> Result<Place<'p>, String> {
        let (program, missing) = (self.program, || format!("names `{path}`, which is no field"));
        let (mut offset, mut layout, mut last) = (0, self.class, None);
        for step in path.split('.') {
            let mut parts = step.split('[').map(|part| part.trim().trim_end_matches(']').trim());
            let found = parts.next().and_then(|name| find_field(program, layout, name));
            let (field, start) = found.ok_or_else(missing)?;
            last = Some((field, layout));
            (offset, layout) = (offset + start + field.offset(), field.layout);
            for index in parts {
                let Shape::Array { element, count } = program[layout].shape else {
                    return Err(missing());
                };
                let index = index.parse().ok().filter(|&own| Some(own) < count);
                (offset, layout) =
                    (offset + index.ok_or_else(missing)? * program[element].size, element);
            }
        }
        let (field, holder) = last.ok_or_else(missing)?;
        Ok(Place { offset, layout, field, holder })
    }

    pub fn pointee(&self, place: Place) -> Option<LayoutId> {
        match self.program[place.layout].shape {
            Shape::Pointer(pointee) => Some(pointee),
            _ => None,
        }
    }

    /// A pack gives any number of them.
    pub fn types(&mut self, text: &str) -> Result<Vec<LayoutId>, String> {
        let Some(arguments) = self.arguments.get(text).filter(|_| text.ends_with("...")) else {
            return Ok(vec![self.ty(text)?]);
        };
        let ty = |own: &Argument| if let Argument::Type(id) = *own { Some(id) } else { None };
        arguments.iter().map(ty).collect::<Option<_>>().ok_or(format!("takes `{text}` for types"))
    }

    pub fn ty(&mut self, text: &str) -> Result<LayoutId, String> {
        let program = self.program;
        let found = if let Some(arguments) = self.arguments.get(text) {
            if let [Argument::Type(id)] = **arguments { Some(id) } else { None }
        } else if let Some(path) = call(text, "decltype") {
            let place = self.place(path.trim_start_matches('*'))?;
            if path.starts_with('*') { self.pointee(place) } else { Some(place.layout) }
        } else if let Some([outer, index]) =
            call(text, "argument").map(|own| split(own, ',', false)).as_deref()
        {
            let outer = &program[self.ty(outer)?];
            if let (Shape::Incomplete { is_template: true }, Some(name)) =
                (&outer.shape, outer.names.nameable())
            {
                self.lowerer.probes.push(Probe::Instantiate(name.text.clone()));
            }
            outer.record().zip(index.parse().ok()).and_then(|(own, index)| own.type_argument(index))
        } else {
            self.lowerer.probes.extend(self.is_users.then(|| Probe::Type(text.into())));
            program.probed_types.get(&Probe::name_for(text)).copied()
        };
        found.ok_or_else(|| format!("names `{text}`, which is no type"))
    }

    pub fn expression(&mut self, text: &str) -> Result<Expr, String> {
        let parsed = expression::parse(text, &FUNCTIONS, &mut |word| self.value(word));
        parsed.map(Expr::folded).map_err(|why| match why.starts_with("names ") {
            true => why,
            false => format!("has `{text}`, which {why}"),
        })
    }

    pub fn field(&self, place: Place) -> Option<Value> {
        field_value(self.program, place.field, place.layout, place.offset)
    }

    fn value(&mut self, word: &str) -> Result<Value, String> {
        let number = |value| Ok((Expr::Constant(value), None));
        if let Some(value) = self.definitions.get(word) {
            return Ok(value.clone());
        } else if let Some([Argument::Integer(value)]) = self.arguments.get(word) {
            return number(*value);
        } else if word.contains('(') {
            return self.call(word);
        }
        match self.place(word) {
            Ok(place) => {
                self.field(place).ok_or_else(|| format!("names `{word}`, which is not an integer"))
            }
            Err(_) if self.is_users && !word.contains('.') => {
                self.lowerer.lookup(&vec![(self.class, 0)], word)
            }
            Err(why) => Err(why),
        }
    }

    fn call(&mut self, word: &str) -> Result<Value, String> {
        let program = self.program;
        let (function, inside) = FUNCTIONS
            .into_iter()
            .find_map(|function| Some((function, call(word, function)?)))
            .ok_or_else(|| format!("calls `{word}`"))?;
        let constant = match (function, &split(inside, ',', true)[..]) {
            ("addressof", [path]) => return Ok((Expr::Address(self.place(path)?.offset), None)),
            ("size", [path]) => return Ok((self.vector_size(path)?, None)),
            ("offsetof", [path]) => self.place(path)?.offset,
            ("sizeof", ["*this"]) => program[self.class].size,
            ("sizeof", [text]) => {
                program[self.place(text).map(|own| own.layout).or_else(|_| self.ty(text))?].size
            }
            ("is_pointer", [ty]) => matches!(program[self.ty(ty)?].shape, Shape::Pointer(_)).into(),
            ("is", [ty, names @ ..]) => {
                let own = program[self.ty(ty)?].names.stable.split('<').next();
                own.is_some_and(|own| names.contains(&own)).into()
            }
            _ => return Err(format!("gives `{function}` other arguments than it takes")),
        };
        Ok((Expr::Constant(constant as i64), None))
    }

    fn vector_size(&self, path: &str) -> Result<Expr, String> {
        let (program, place) = (self.program, self.place(path)?);
        let vector = program[place.layout].record().filter(|own| own.name == "std::vector");
        let element = vector.and_then(|own| own.type_argument(0)).map(|id| &program[id]);
        let element = element
            .filter(|own| {
                program[place.layout].size == 3 * POINTER_SIZE && own.names.stable != "bool"
            })
            .ok_or_else(|| {
                format!("names `{path}`, which is no `std::vector` with the usual layout")
            })?;
        let [first, end] = [vector::FIRST, vector::END].map(|offset| Expr::Field {
            offset: place.offset + offset as u64,
            size: POINTER_SIZE,
            is_signed: false,
        });
        Ok(end.with("-", first).by("/", element.size.max(1) as i64))
    }
}
