//! Prints what kernels have passed to `printf`, through the program's own `stdout` and `stderr`.
#![allow(unsafe_code)]

use super::driver::terminated;
use crate::base::abi;
use hpvm_format::WORD;
use std::ffi::{c_int, c_longlong};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// What is left of the records, as `status.h` describes them.
struct Records<'a>(&'a [u8]);

enum Value<'a> {
    Narrow(c_int),
    Wide(c_longlong),
    Real(f64),
    Text(&'a [u8]),
}

impl<'a> Records<'a> {
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let (text, rest) = self.0.split_at(self.0.iter().position(|&byte| byte == 0)?);
        self.0 = rest.get(WORD - text.len() % WORD..)?;
        Some(text)
    }

    /// Takes a conversion from after its `%`, and gives one that is safe to pass with its value.
    fn conversion(&mut self, format: &mut impl Iterator<Item = u8>) -> Option<(String, Value<'a>)> {
        let (mut spec, mut is_wide) = (String::from("%"), false);
        loop {
            let value = match format.next()? {
                b'%' => return Some(("%s".into(), Value::Text(b"%"))),
                b'*' => {
                    match self.word()? as c_int {
                        ..0 if spec.ends_with('.') => _ = spec.pop(),
                        number => spec += &number.to_string(),
                    }
                    continue;
                }
                b'l' | b'L' | b'z' | b'j' | b't' => {
                    is_wide = true;
                    continue;
                }
                own @ (b'0'..=b'9' | b'.' | b'-' | b'+' | b' ' | b'#' | b'\'' | b'h') => {
                    spec.push(own.into());
                    continue;
                }
                own if !own.is_ascii_alphabetic() => continue,
                b's' => ('s', Value::Text(self.text()?)),
                b'p' => ('p', Value::Wide(self.word()? as c_longlong)),
                own if b"aefg".contains(&own.to_ascii_lowercase()) => {
                    (own.into(), Value::Real(f64::from_bits(self.word()?)))
                }
                own if is_wide && b"diouxXb".contains(&own) => {
                    spec = spec.replace('h', "") + "ll";
                    (own.into(), Value::Wide(self.word()? as c_longlong))
                }
                own if b"diouxXbc".contains(&own) => {
                    (own.into(), Value::Narrow(self.word()? as c_int))
                }
                _ => return self.word().map(|_| ("%s".into(), Value::Text(b""))),
            };
            spec.push(value.0);
            return Some((spec, value.1));
        }
    }

    fn print_one(&mut self) -> Option<()> {
        let number = self.word().filter(|&own| own != 0)?;
        // SAFETY: the C library has set both.
        let stream =
            unsafe { if number == u64::from(abi::HPVM_DC_STDERR) { stderr } else { stdout } };
        let mut format = self.text()?.iter().copied().peekable();
        while format.peek().is_some() {
            let plain: Vec<_> = format.by_ref().take_while(|&byte| byte != b'%').collect();
            // SAFETY: the stream is open, and so many bytes are there.
            unsafe { libc::fwrite(plain.as_ptr().cast(), 1, plain.len(), stream) };
            let Some((spec, value)) = self.conversion(&mut format) else { break };
            let spec = terminated(spec.as_bytes());
            // SAFETY: the format is one conversion, and the value has its type.
            unsafe {
                match value {
                    Value::Narrow(own) => libc::fprintf(stream, spec.as_ptr().cast(), own),
                    Value::Wide(own) => libc::fprintf(stream, spec.as_ptr().cast(), own),
                    Value::Real(own) => libc::fprintf(stream, spec.as_ptr().cast(), own),
                    Value::Text(own) => {
                        libc::fprintf(stream, spec.as_ptr().cast(), terminated(own).as_ptr())
                    }
                }
            };
        }
        Some(())
    }
}

pub fn print(records: &[u8]) {
    let mut records = Records(records);
    while records.print_one().is_some() {}
}
