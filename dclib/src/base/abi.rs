//! The types and constants of the C headers, as bindgen translates them.
#![allow(unsafe_code, non_camel_case_types, dead_code, clippy::all, clippy::restriction)]

include!(concat!(env!("OUT_DIR"), "/abi.rs"));

macro_rules! with_migrate {
    ($($options:ty),*) => {$(
        impl $options {
            pub fn migrates(&self) -> bool {
                // SAFETY: both members of the union start with this word.
                unsafe { self.__bindgen_anon_1.migrate != 0 }
            }
        }
    )*};
}
with_migrate!(hpvm_read_options, hpvm_publisher_options, hpvm_subscriber_options);
