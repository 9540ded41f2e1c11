//! What is known of a device before it is opened.
#![forbid(unsafe_code)]

use super::queue::Queue;
use crate::base::error::Result;
use std::sync::Arc;

/// Which images a device runs.
pub enum Targets {
    OpenCl {
        spirv: bool,
        spir: bool,
        extensions: Vec<String>,
    },
    /// As in `sm_90`.
    Cuda {
        capability: u32,
    },
    /// As in `gfx90a:sramecc+:xnack-`.
    Hip {
        arch: String,
    },
}

pub struct Info {
    pub name: String,
    pub platform: String,
    pub targets: Targets,
    pub memory: u64,
    pub is_gpu: bool,
}

/// A device that a driver has listed.
pub struct Listed {
    pub info: Info,
    pub open: Box<dyn FnOnce() -> Result<Arc<dyn Queue>>>,
}

impl Info {
    pub fn api(&self) -> &'static str {
        match self.targets {
            Targets::OpenCl { .. } => "opencl",
            Targets::Cuda { .. } => "cuda",
            Targets::Hip { .. } => "hip",
        }
    }

    /// As `hetero-dc kernel` names them, the best first.
    pub fn target_names(&self) -> Vec<String> {
        match self.targets {
            Targets::Cuda { capability } => vec![format!("sm_{capability}")],
            Targets::Hip { ref arch } => arch.split(':').take(1).map(Into::into).collect(),
            Targets::OpenCl { spirv, spir, .. } => [(spirv, "spirv64"), (spir, "spir64")]
                .into_iter()
                .filter(|&(runs, _)| runs)
                .map(|(_, name)| name.into())
                .collect(),
        }
    }
}
