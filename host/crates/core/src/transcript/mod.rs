//! What happened in an attempt: all of it, in order, so that it can be read and replayed.

mod blobs;
mod call;
pub mod chat;
mod conversation;
mod event;
mod reader;
mod region;
mod writer;

pub use blobs::{Blobs, Content};
pub use call::{
    Budget, Call, CallResult, Capability, Entry, EntryKind, Output, Reply, StoredCall, StoredChat,
    StoredReply,
};
pub use conversation::Conversation;
pub use event::{Assignment, Ending, Event, Line, Options, Origin, Start, Stream};
pub use reader::{Reader, spend};
pub use region::Region;
pub use writer::Transcript;

pub const FILE_NAME: &str = "events.jsonl";
