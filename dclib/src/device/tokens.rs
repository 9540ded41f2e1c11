//! What a device gets in the place of a snapshot's vtable pointers and function pointers.
#![forbid(unsafe_code)]

use crate::{
    base::{address::Address, error::Result},
    types::{classes, named, stored::StoredSchema, twins},
};
use hpvm_format::{
    image::{Class, Image, UsedType},
    kernels::Token,
};

/// The classes and functions that kernels can use.
#[derive(Clone, Copy)]
pub enum Seen<'a> {
    /// The kernels are the user's own.
    Nothing,
    /// No bundle is loaded yet, so the launch will tell.
    Anything,
    Only(&'a [Token]),
}

/// One of a snapshot's classes.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// No kernel needs to know it: a control block, or a virtual member function.
    Plain(Address),
    Class(Token),
    Function(Token),
    Global,
}

impl Seen<'_> {
    pub fn has(self, token: Token) -> bool {
        match self {
            Self::Nothing => false,
            Self::Anything => true,
            Self::Only(all) => all.contains(&token),
        }
    }
}

impl Target {
    pub fn of(image: &Image, class: Class) -> Result<Self> {
        if !class.is_named() {
            if class.ty == UsedType::BYTES {
                return Ok(Self::Plain(Address::NULL));
            }
            // An older snapshot may know the class by another id than this program and its bundle.
            let id = twins::stored_as(image, class).map_or(class.id, |own| classes::id_of(own).0);
            return Ok(Self::Class(Token::of_class(id)));
        }
        let checker = &StoredSchema::of(image)?.checker;
        let function =
            checker.named(class).map(|own| own.1).filter(|own| own.pointer.contains('('));
        let offset =
            named::address_of(checker, class).ok().filter(|own| Token::is_vtable_offset(own.0));
        Ok(match (function, offset) {
            (None, _) => Self::Global,
            (Some(_), Some(offset)) => Self::Plain(offset),
            (Some(own), None) => Self::Function(Token::of_symbol(&own.place)),
        })
    }

    /// What its symbols count from on the device.
    pub fn start(self) -> Address {
        match self {
            Self::Plain(start) => start,
            Self::Class(token) | Self::Function(token) => Address(token.0 as usize),
            Self::Global => Address::NULL,
        }
    }
}
