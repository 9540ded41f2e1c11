//! Integer expressions over a record's fields, and the parser for those in annotations.

use hpvm_format::schema::{ControlLibrary, Operator};

/// A signed 64-bit value, worked out from the enclosing record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    Constant(i64),
    Field {
        offset: u64,
        size: u64,
        is_signed: bool,
    },
    /// With one of C's operators.
    Binary(Box<Expr>, &'static str, Box<Expr>),
    Choice(Box<[Expr; 3]>),
    /// How many bytes of the record's block lie from this offset on, or -1 off the tracked heap.
    Room(u64),
    /// The address of the byte at this offset.
    Address(u64),
    /// Whether the control block that the pointer at this offset leads to has an owner.
    IsAlive {
        offset: u64,
        library: ControlLibrary,
    },
}

impl Expr {
    pub fn with(self, operator: &'static str, right: Self) -> Self {
        Self::Binary(Box::new(self), operator, Box::new(right))
    }

    pub fn by(self, operator: &'static str, constant: i64) -> Self {
        self.with(operator, Self::Constant(constant))
    }

    /// The same, with what depends on no field worked out.
    pub fn folded(self) -> Self {
        match self {
            Self::Binary(left, symbol, right) => match (left.folded(), right.folded()) {
                (Self::Constant(left), Self::Constant(right)) => Self::Constant(
                    Operator::spelled(symbol).map_or(-1, |own| own.apply(left, right)),
                ),
                (left, right) => left.with(symbol, right),
            },
            Self::Choice(parts) => match parts.map(Self::folded) {
                [Self::Constant(0), _, chosen] | [Self::Constant(_), chosen, _] => chosen,
                parts => Self::Choice(Box::new(parts)),
            },
            simple => simple,
        }
    }
}

/// An expression, and the size of its pointee if it is a pointer.
pub type Value = (Expr, Option<u64>);

/// From the loosest. In each level, a longer operator comes before one that it starts with.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const MAX_LEN: usize = 1000;
const INTEGER_WORDS: [&str; 9] =
    ["int", "long", "short", "unsigned", "signed", "size_t", "std::size_t", "int64_t", "uint64_t"];

/// `lookup` gives the value of a field's path, a constant's name or a call of one of the `functions`. An error
/// completes "the annotation ...".
pub fn parse(
    text: &str,
    functions: &[&str],
    lookup: &mut dyn FnMut(&str) -> Result<Value, String>,
) -> Result<Expr, String> {
    if text.len() > MAX_LEN {
        return Err(format!("is longer than {MAX_LEN} characters"));
    }
    let mut parser = Parser { rest: text, functions, lookup };
    let (expr, _) = parser.choice()?;
    if parser.rest.trim().is_empty() { Ok(expr) } else { Err(parser.stuck()) }
}

struct Parser<'a> {
    rest: &'a str,
    functions: &'a [&'a str],
    lookup: &'a mut dyn FnMut(&str) -> Result<Value, String>,
}

impl Parser<'_> {
    fn stuck(&self) -> String {
        match self.rest.trim() {
            "" => "ends too early".into(),
            rest => format!("cannot be read from `{rest}` on"),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        // `&` is not the start of `&&`, nor `<` of `<<`.
        let is_doubled = ["&", "|", "<", ">"].contains(&token) && rest.starts_with(token);
        if !is_doubled {
            self.rest = rest;
        }
        !is_doubled
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.stuck()) }
    }

    fn choice(&mut self) -> Result<Value, String> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let (then, _) = self.choice()?;
        self.expect(":")?;
        Ok((Expr::Choice(Box::new([condition.0, then, self.choice()?.0])), None))
    }

    fn binary(&mut self, level: usize) -> Result<Value, String> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(&operator) = operators.iter().find(|operator| self.eat(operator)) {
            let right = self.binary(level + 1)?;
            let joined = left.0.with(operator, right.0);
            left = match (operator, left.1, right.1) {
                ("-", Some(size), Some(_)) => (joined.by("/", size.max(1) as i64), None),
                ("+" | "-" | "*" | "/" | "%", l, r) if l.or(r).is_some() => {
                    return Err(
                        "computes with a pointer; only the difference of two is supported".into()
                    );
                }
                _ => (joined, None),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value, String> {
        if let Some(operator) = ["!", "-", "~", "+"].into_iter().find(|operator| self.eat(operator))
        {
            let (operand, _) = self.unary()?;
            let result = match operator {
                "!" => operand.by("==", 0),
                "-" => Expr::Constant(0).with("-", operand),
                "~" => operand.by("^", -1),
                _ => operand,
            };
            return Ok((result, None));
        }
        if !self.eat("(") {
            return self.primary();
        }
        // Everything is 64 bits wide already, so a widening cast changes nothing.
        if let Some((inside, rest)) = self.rest.split_once(')')
            && !inside.trim().is_empty()
            && inside.split_whitespace().all(|word| INTEGER_WORDS.contains(&word))
        {
            self.rest = rest;
            return self.unary();
        }
        let inner = self.choice()?;
        self.expect(")").map(|()| inner)
    }

    fn primary(&mut self) -> Result<Value, String> {
        let text = self.rest.trim_start();
        let len = if let Some(quoted) = text.strip_prefix('\'') {
            quoted.get(1..).and_then(|rest| rest.find('\'')).map_or(0, |end| end + 3)
        } else {
            word_len(text, self.functions)
        };
        let (word, rest) =
            text.split_at_checked(len).filter(|_| len > 0).ok_or_else(|| self.stuck())?;
        self.rest = rest;
        let number = match word {
            "true" => Some(1),
            "false" | "nullptr" => Some(0),
            _ => integer(word),
        };
        number.map_or_else(|| (self.lookup)(word), |number| Ok((Expr::Constant(number), None)))
    }
}

/// The length of a number, of a name with its scopes, members and indexes, or of a whole call.
fn word_len(text: &str, functions: &[&str]) -> usize {
    let mut end = 0;
    while let Some(c) = text[end..].chars().next() {
        match c {
            ':' if text[end..].starts_with("::") => end += 2,
            _ if c.is_alphanumeric() || "_.[]".contains(c) => end += c.len_utf8(),
            _ => break,
        }
    }
    if !functions.contains(&&text[..end]) || !text[end..].trim_start().starts_with('(') {
        return end;
    }
    let mut depth = 0;
    let closes = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ')' && depth == 0
    };
    text.find(closes).map_or(0, |at| at + 1)
}

fn integer(word: &str) -> Option<i64> {
    let digits =
        word.strip_suffix(['u', 'U']).unwrap_or(word).trim_end_matches(['l', 'L', 'u', 'U']);
    match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', b'b' | b'B', ..] => i64::from_str_radix(&digits[2..], 2).ok(),
        [b'0', ..] => i64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        fn show(expr: &Expr) -> String {
            match expr {
                Expr::Constant(value) => value.to_string(),
                Expr::Binary(left, operator, right) => {
                    format!("({}{operator}{})", show(left), show(right))
                }
                Expr::Choice(parts) => {
                    format!("if{:?}", parts.each_ref().map(show)).replace('"', "")
                }
                _ => "?".into(),
            }
        }
        // A name stands for its length, and `p` for a pointer to 4 bytes.
        let mut lookup =
            |name: &str| Ok((Expr::Constant(name.len() as i64), (name == "p").then_some(4)));
        parse(text, &["sizeof"], &mut lookup).map(|expr| show(&expr))
    }

    #[test]
    fn operators_bind_as_in_c() {
        assert_eq!(read("1 + 2 * 3 - 4").unwrap(), "((1+(2*3))-4)");
        assert_eq!(read("1 << 2 < 3 && 4 & 5 || !6").unwrap(), "((((1<<2)<3)&&(4&5))||(6==0))");
        assert_eq!(read("a.bc == K::X ? (size_t)0x10u : 010").unwrap(), "if[(4==4), 16, 8]");
        assert_eq!(read("(p - p) * sizeof(int (*)[2]) + 'a'").unwrap(), "((((1-1)/4)*18)+3)");
    }

    #[test]
    fn mistakes_are_described() {
        assert_eq!(read("size()").unwrap_err(), "cannot be read from `()` on");
        assert_eq!(read("1 +").unwrap_err(), "ends too early");
        assert_eq!(read("'").unwrap_err(), "cannot be read from `'` on");
        assert!(read("p + 1").unwrap_err().contains("pointer"));
        assert!(read(&"(".repeat(5000)).unwrap_err().contains("longer"));
    }
}
