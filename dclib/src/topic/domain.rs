//! The kinds of memory that a message can lie in.
#![forbid(unsafe_code)]

use crate::{
    base::address::Address,
    device::{Accepted, Api, Queue},
};
use std::sync::Arc;

/// Where an endpoint wants its messages.
#[derive(Clone)]
pub enum Domain {
    Host,
    Device(Arc<dyn Queue>, Accepted),
}

/// Equal for the domains that can share a message: a device's context.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DomainId(pub Address);

impl DomainId {
    pub const HOST: Self = Self(Address::NULL);
}

impl Domain {
    pub fn id(&self) -> DomainId {
        match self {
            Self::Host => DomainId::HOST,
            Self::Device(queue, _) => DomainId(queue.context()),
        }
    }

    pub fn kind(&self) -> hpvm_topic::Domain {
        match self {
            Self::Host => hpvm_topic::Domain::Host,
            Self::Device(queue, _) => match queue.api() {
                Api::OpenCl => hpvm_topic::Domain::OpenCl,
                Api::Cuda => hpvm_topic::Domain::Cuda,
                Api::Hip => hpvm_topic::Domain::Hip,
            },
        }
    }
}
