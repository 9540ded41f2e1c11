//! Reads the text of an `HPVM_MODEL`. Expressions, paths and types stay text, since they mean something only
//! for a given class.

use crate::{base::diagnostic::Location, generate::layout::Statement};

#[derive(Default, PartialEq)]
pub struct Model {
    /// With its namespaces. In an adapter, `*` stands for any part of a name.
    pub class: String,
    /// The names for its first template arguments. One that ends with `...` takes all the rest.
    pub parameters: Vec<String>,
    pub definitions: Vec<(String, String)>,
    /// Each condition, with what to say of an object that does not meet it.
    pub requirements: Vec<(String, Option<String>)>,
    pub entries: Vec<Entry>,
    /// `None` if it comes with hetero-dc.
    pub location: Option<Location>,
}

/// What is said of some fields.
#[derive(Default, PartialEq)]
pub struct Entry {
    pub paths: Vec<String>,
    pub treatment: Option<Treatment>,
    pub statement: Option<Statement>,
    /// The type in its `HPVM_AS`.
    pub holds: Option<String>,
    pub count: Option<String>,
    pub room: Option<String>,
    pub when: Option<String>,
    /// As they are written.
    pub notes: String,
}

#[derive(PartialEq)]
pub enum Treatment {
    OneOf {
        index: String,
        types: Vec<String>,
    },
    Storage(Source),
    Ring(Source),
    Inside(String),
    Becomes(String),
    Control {
        is_weak: bool,
        template: String,
    },
    /// With the value that stands for null.
    Relative(u8),
    Opaque,
    /// The types of the keys, and of their comparison.
    Sorted([String; 2]),
}

/// Where storage comes from.
#[derive(PartialEq)]
pub enum Source {
    New,
    Allocator(String),
    Functions { release: String, allocate: String },
}

/// Each character that no bracket or string literal encloses, with its index.
fn outermost(text: &str, has_angles: bool) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    text.char_indices().filter(move |&(_, letter)| {
        let before = depth;
        match letter {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            '<' if has_angles => depth += 1,
            '>' if has_angles => depth = depth.saturating_sub(1),
            _ => {}
        }
        !is_quoted && before.min(depth) == 0
    })
}

/// The pieces that are not empty.
pub fn split(text: &str, separator: char, has_angles: bool) -> Vec<&str> {
    let ends = outermost(text, has_angles).filter(|own| own.1 == separator).map(|own| own.0);
    let mut start = 0;
    let piece = |end| text[std::mem::replace(&mut start, end + 1)..end].trim();
    ends.chain([text.len()]).map(piece).filter(|piece| !piece.is_empty()).collect()
}

/// What is in the parentheses that `text` starts with, and what follows them.
pub fn enclosed(text: &str) -> Option<(&str, &str)> {
    let (end, _) =
        outermost(text, false).nth(1).filter(|own| own.1 == ')' && text.starts_with('('))?;
    Some((text[1..end].trim(), &text[end + 1..]))
}

/// The argument text, if all of `text` is a call of `function`.
pub fn call<'t>(text: &'t str, function: &str) -> Option<&'t str> {
    let (inside, rest) = enclosed(text.strip_prefix(function)?.trim_start())?;
    rest.trim().is_empty().then_some(inside)
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Generated code repeats it, so it is no more than a name with its scopes and template arguments.
fn name(text: &str) -> Result<String, String> {
    let is_name = text.chars().all(|letter| is_word(letter) || ":<>, ".contains(letter));
    let name = text.trim().trim_start_matches("::");
    let name = Some(name).filter(|own| is_name && own.starts_with(is_word));
    name.map(String::from).ok_or_else(|| format!("has `{text}` where it needs a name"))
}

fn source(text: &str) -> Result<Source, String> {
    match split(text, ',', true)[..] {
        [] => Ok(Source::New),
        [allocator] => Ok(Source::Allocator(allocator.into())),
        [release, allocate] if allocate.contains("free") && !release.contains("free") => {
            Err(format!("has `{text}`, but the function that frees comes first"))
        }
        [release, allocate] => {
            Ok(Source::Functions { release: name(release)?, allocate: name(allocate)? })
        }
        _ => Err(format!("has `{text}` where it needs an allocator or two functions")),
    }
}

fn requirement(text: &str) -> Result<(String, Option<String>), String> {
    match split(text, ',', false)[..] {
        [condition] => Ok((condition.into(), None)),
        // Literals that stand side by side are one.
        [condition, why] if why.starts_with('"') && !why.contains('\\') => {
            Ok((condition.into(), Some(why.split('"').skip(1).step_by(2).collect())))
        }
        _ => Err(format!(
            "has HPVM_REQUIRE({text}), which is not a condition with perhaps a string without escapes"
        )),
    }
}

impl Entry {
    fn parse(text: &str) -> Result<Self, String> {
        let start = text.find("HPVM_").ok_or_else(|| format!("says nothing of `{text}`"))?;
        let (paths, mut rest) = text.split_at(start);
        let paths: Vec<_> = split(paths, ',', false).into_iter().map(String::from).collect();
        if paths.is_empty() {
            return Err(format!("names no field before `{text}`"));
        }
        let mut entry = Self { paths, notes: rest.into(), ..Self::default() };
        while !rest.is_empty() {
            let (word, after) = rest.split_at(rest.find(|own| !is_word(own)).unwrap_or(rest.len()));
            let argument = enclosed(after.trim_start());
            entry.add(word, argument.map(|own| own.0)).map_err(|why| why.replace("{}", rest))?;
            rest = argument.map_or(after, |own| own.1).trim_start();
        }
        Ok(entry)
    }

    /// An error has `{}` for the text from the annotation on.
    fn add(&mut self, word: &str, argument: Option<&str>) -> Result<(), String> {
        let mut treat = |treatment| self.treatment.replace(treatment).is_some();
        let mut state = |statement| self.statement.replace(statement).is_some();
        let is_repeated = match (word, argument) {
            ("HPVM_AS", Some(text)) => self.holds.replace(text.into()).is_some(),
            ("HPVM_COUNT", Some(text)) => self.count.replace(text.into()).is_some(),
            ("HPVM_ROOM", Some(text)) => self.room.replace(text.into()).is_some(),
            ("HPVM_WHEN", Some(text)) => self.when.replace(text.into()).is_some(),
            ("HPVM_ONE_OF", Some(text)) if split(text, ',', false).len() > 1 => {
                let index = split(text, ',', false)[0];
                let types = split(&text[index.len()..], ',', true).into_iter().map(String::from);
                treat(Treatment::OneOf { index: index.into(), types: types.collect() })
            }
            ("HPVM_STORAGE", text) => treat(Treatment::Storage(source(text.unwrap_or(""))?)),
            ("HPVM_RING", text) => treat(Treatment::Ring(source(text.unwrap_or(""))?)),
            ("HPVM_INSIDE", Some(text)) => treat(Treatment::Inside(text.into())),
            ("HPVM_BECOMES", Some(text)) => treat(Treatment::Becomes(text.into())),
            ("HPVM_SHARED_CONTROL" | "HPVM_WEAK_CONTROL", Some(text)) => {
                treat(Treatment::Control { is_weak: word.contains("WEAK"), template: name(text)? })
            }
            ("HPVM_SORTED", Some(text)) => match split(text, ',', true)[..] {
                [key, less] => treat(Treatment::Sorted([key, less].map(String::from))),
                _ => return Err("has `{}`, which takes a key's type and a comparison's".into()),
            },
            ("HPVM_RELATIVE", Some(text)) => {
                let null = text.parse().map_err(|_| "has `{}`, which takes a number up to 255")?;
                treat(Treatment::Relative(null))
            }
            ("HPVM_SKIP", None) => treat(Treatment::Becomes("0".into())),
            ("HPVM_OPAQUE", None) => treat(Treatment::Opaque),
            ("HPVM_BORROWS", None) => state(Statement::Borrows),
            ("HPVM_SHARES", None) => state(Statement::Shares),
            ("HPVM_USE_COUNT", None) => state(Statement::UseCount),
            ("HPVM_SHARED_ARRAY", Some(text)) => state(Statement::SharedArray(name(text)?)),
            _ if word.starts_with(is_word) && !word.starts_with("HPVM_") => {
                return Err("lacks a semicolon before `{}`".into());
            }
            _ => return Err("cannot be read from `{}` on".into()),
        };
        if is_repeated {
            Err("has `{}` after another annotation that it cannot go with".into())
        } else {
            Ok(())
        }
    }
}

impl Model {
    /// An error completes "the model ...".
    pub fn is_for(&self, class: &str) -> bool {
        self.class == class
            || (self.class.contains('*')
                && glob::Pattern::new(&self.class).is_ok_and(|own| own.matches(class)))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let parts = text.trim().strip_suffix('}').and_then(|open| open.split_once('{'));
        let (head, body) = parts.ok_or("is not a class's name with statements in braces")?;
        let (class, parameters) = head.split_once('<').unwrap_or((head, ""));
        let parameters = split(parameters.trim().trim_end_matches('>'), ',', true);
        let is_name = |text: &str| {
            text.starts_with(|own: char| !own.is_numeric()) && text.chars().all(is_word)
        };
        if let Some(other) = parameters.iter().find(|own| !is_name(own.trim_end_matches("..."))) {
            return Err(format!("has `{other}` where it needs a name for a template argument"));
        }
        let parameters = parameters.into_iter().map(String::from).collect();
        let mut model = Self {
            class: class.replace(' ', "").trim_start_matches("::").into(),
            parameters,
            ..Self::default()
        };
        name(&class.replace('*', "_"))?;
        for statement in split(body, ';', false) {
            let definition = statement.split_once('=').filter(|own| is_name(own.0.trim()));
            match (call(statement, "HPVM_REQUIRE"), definition) {
                (Some(text), _) => model.requirements.push(requirement(text)?),
                (_, Some((name, text))) => {
                    model.definitions.push((name.trim().into(), text.trim().into()))
                }
                _ => model.entries.push(Entry::parse(statement)?),
            }
        }
        Ok(model)
    }
}

/// The text of each in one of this library's own headers, as the preprocessor would give it.
pub fn texts_in(header: &str) -> Vec<String> {
    let code = header.lines().map(|line| line.split("//").next().unwrap_or(line));
    let code = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let uses = code.match_indices("HPVM_MODEL").map(|(at, word)| &code[at + word.len()..]);
    uses.filter_map(|rest| Some(enclosed(rest)?.0.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_and_literals_keep_their_separators() {
        let model = Model::parse(
            r#"a::B<T, U...> { n = x < 2; p, q[1] HPVM_WHEN(f(a, b)) HPVM_STORAGE(g<int, char>, h);
               HPVM_REQUIRE(n >= 0, "one; (two," " three"); }"#,
        );
        let model = model.unwrap();
        assert_eq!((&*model.class, model.parameters.len()), ("a::B", 2));
        assert_eq!(model.definitions, [("n".into(), "x < 2".into())]);
        assert_eq!(model.requirements, [("n >= 0".into(), Some("one; (two, three".into()))]);
        let functions = Source::Functions { release: "g<int, char>".into(), allocate: "h".into() };
        assert_eq!(model.entries[0].paths, ["p", "q[1]"]);
        assert!(model.entries[0].treatment == Some(Treatment::Storage(functions)));
    }

    #[test]
    fn mistakes_are_described() {
        let why = |text| Model::parse(text).err().unwrap();
        assert_eq!(why("A { p; }"), "says nothing of `p`");
        assert_eq!(why("A { p HPVM_CONT(n); }"), "cannot be read from `HPVM_CONT(n)` on");
        assert_eq!(why("A { p HPVM_SKIP, }"), "cannot be read from `,` on");
        assert!(why("A { p HPVM_STORAGE(f(), g); }").contains("needs a name"));
        assert!(why("A { p HPVM_SKIP HPVM_OPAQUE; }").contains("cannot go with"));
        assert!(why("A<T*> { }").contains("template argument"));
        assert!(why("A { p HPVM_SKIP q HPVM_SKIP; }").contains("semicolon before `q HPVM_SKIP`"));
        assert!(why("A { p HPVM_STORAGE(malloc, free); }").contains("comes first"));
        assert!(why("A").contains("braces"));
    }
}
