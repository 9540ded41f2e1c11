//! The forms in which a command prints a graph.

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Dot,
}
