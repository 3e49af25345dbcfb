//! Pages: what they all share, and the viewer.

pub mod assets;
pub mod headers;
mod page;
pub mod viewer;
pub mod widgets;

pub use page::Frame;
