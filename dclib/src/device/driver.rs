//! Finds a driver's functions at run time, so that libdclib links against no driver.
#![allow(unsafe_code)]

use libloading::os::unix::Library;

/// The library that has `symbol`. One that the program has linked or preloaded comes first, since
/// the program's own queues and streams belong to that one. Then comes the first of the `files` that loads.
pub fn library_with(symbol: &str, files: &[&str]) -> Result<Library, libloading::Error> {
    let program = Library::this();
    // SAFETY: the symbol is not used, and loading a driver is what the caller has asked for.
    unsafe {
        match program.get::<*const ()>(symbol.as_bytes()) {
            Ok(_) => Ok(program),
            Err(error) => {
                let mut found = Err(error);
                for file in files {
                    found = found.or_else(|_| Library::new(file));
                }
                found
            }
        }
    }
}

/// Declares a table of C functions, and `load`, which fills it. Each has its symbol's name. An
/// optional one may be absent from an older driver.
macro_rules! functions {
    ($table:ident { $($name:ident($($parameter:ty),*) -> $result:ty;)* }
     optional { $($new_name:ident($($new_parameter:ty),*) -> $new_result:ty;)* }) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
            $(pub $new_name: Option<unsafe extern "C" fn($($new_parameter),*) -> $new_result>,)*
            _library: libloading::os::unix::Library,
        }

        impl $table {
            fn load(symbol: &str, files: &[&str]) -> std::result::Result<Self, libloading::Error> {
                let library = $crate::device::driver::library_with(symbol, files)?;
                // SAFETY: the types are those of the driver's header, and the table keeps the library.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        $($new_name: library.get(stringify!($new_name).as_bytes()).ok().map(|found| *found),)*
                        _library: library,
                    })
                }
            }
        }
    };
}
pub(super) use functions;

/// A C string's text, from a buffer that may run on past it.
pub fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}

pub fn terminated(bytes: &[u8]) -> Vec<u8> {
    [bytes, b"\0"].concat()
}
