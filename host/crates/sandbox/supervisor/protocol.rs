//! The host, the supervisor and the `docker` client send each other these messages.
//!
//! The host compiles this file too, so both ends always agree. A frame is its length, an id and a
//! message; numbers are little-endian, and strings and lists follow their count.

/// This read-only folder holds the supervisor under each of its names.
pub const PROGRAMS: &str = "/.proctor";
pub const SUPERVISOR: &str = "supervisor";
pub const ALIASES: [&str; 3] = ["docker", "nvidia-docker", "sudo"];
pub const HOSTNAME: &str = "sandbox";
pub const WORKSPACE: &str = "/workspace";
/// This variable tells the supervisor how many threads a pool should have.
pub const THREADS: &str = "PROCTOR_THREADS";
/// The forwarder serves the sockets in this folder.
pub const SOCKETS: &str = "/run/proctor";
/// The broker's socket is in this folder. Siblings lack it.
pub const BROKER: &str = "/run/proctor-broker";
pub const BROKER_SOCKET: &str = "docker.sock";
/// Under `proctor shell`, the socket of the user's terminal is in this folder.
pub const TERMINAL: &str = "/run/proctor-terminal";
pub const TERMINAL_SOCKET: &str = "terminal.sock";
pub const MAX_FRAME_BYTES: usize = 2 << 20;
/// One message has about this much of a file, or of a folder's listing.
pub const FILE_CHUNK_BYTES: usize = 1 << 20;
/// A container that has a `/workspace` of its own has the host's here, read-only.
pub const HIDDEN_WORKSPACE: &str = "/.proctor-workspace";

/// This says what a container of its own gives to the host's user.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reclaim {
    Everything,
    /// It gives only the folders that it may not enter, as the attempt will go on.
    ClosedFolders,
}

impl Reclaim {
    /// This is the supervisor's argument.
    pub fn role(self) -> &'static str {
        match self {
            Self::Everything => "reclaim",
            Self::ClosedFolders => "open",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// A reply repeats its request's id.
    pub id: u32,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// The supervisor first says what it is held to, before anything of the agent's has run.
    Ready(Readings),
    /// The reply is `Bounds`.
    ReadBounds,
    Bounds(Bounds),
    /// This asks a sibling where these paths lead. The reply is the same message, with the results.
    RealPaths(Vec<String>),
    /// This asks a sibling which files are at these paths. The reply is `Identities`.
    Identify(Vec<String>),
    /// Each is a device and an inode.
    Identities(Vec<(u64, u64)>),
    /// This is the reply to anything that could not be done.
    Failed(String),
    /// This has a command, and how many bytes to keep from each end of each stream. The reply is
    /// `Done`.
    Exec(String, u32),
    /// This ends the command with this frame's id, if it is still running.
    Kill,
    /// This has an exit code, unless the command was killed, then stdout and stderr.
    Done(Option<i32>, Excerpt, Excerpt),
    /// This asks what the last command has printed since it was last asked. The reply is `Printed`.
    Follow,
    /// This has stdout and stderr.
    Printed(Excerpt, Excerpt),
    /// This gives the host's user the way to a path in the workspace. The reply is `Count`.
    Reclaim(String),
    /// This ends every process and gives the host's user the whole workspace. The reply is `Count`.
    Finish,
    /// This asks for the bytes in files that are deleted but open. The reply is `Count`.
    MeasureDeleted,
    /// This asks for the bytes of memory that the container cannot give back. The reply is `Count`.
    MeasureMemory,
    /// The reply is `Count`.
    CountThreads,
    Count(u64),
    /// This is the `docker` client's request. It gets the same replies as `Launch`.
    Docker(Invocation),
    /// A sibling is to run this. The replies are `Stdout` and `Stderr`, then `Exit` or `Failed`.
    /// Meanwhile each `Count` gives the bytes in its files that are deleted but open.
    Launch(Launch),
    /// This asks the `docker` client for its input, or the host for one more chunk of it.
    WantStdin,
    /// The chunk is empty at the end of the input.
    Stdin(Vec<u8>),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(i32),
    /// This ends the shell, and says how the next one starts. The reply is `Count`.
    Enter(Session),
    /// This ends every process but the supervisor. The reply is `Count`.
    EndProcesses,
    /// This says whether to act as the shell's user, then on which path and how. It may get `Errno`.
    File(bool, Vec<u8>, FileRequest),
    /// This has some files, and whether there are more.
    Listing(Vec<FileInfo>, bool),
    Errno(i32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Session {
    /// This is `USER[:GROUP]`, or empty for root.
    pub user: String,
    pub folder: String,
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileRequest {
    /// The reply is `Listing`.
    Describe,
    /// This skips so many entries of a folder. The reply is `Listing`.
    List(u32),
    /// This has an offset and a length. The reply is `Stdout`.
    Read(u64, u32),
    /// This has a chunk, and whether it is the first. The reply to this and the rest is `Count`.
    Write(Vec<u8>, bool),
    /// This is as `Write`, but makes any kind of file, with its owner and mode.
    Put(FileInfo, Vec<u8>, bool),
    Remove,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileInfo {
    pub name: Vec<u8>,
    /// This has the file's type too.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub size: u64,
    /// This is in nanoseconds since 1970, and a process can set it.
    pub modified: u64,
    /// If this second is before the container was made, nothing at or under the path has changed.
    pub changed: u64,
    pub link: Vec<u8>,
    /// This says whether the engine or the host mounted it.
    pub is_foreign: bool,
}

impl FileInfo {
    pub fn is_folder(&self) -> bool {
        self.mode & 0o170000 == 0o040000
    }

    pub fn is_link(&self) -> bool {
        self.mode & 0o170000 == 0o120000
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Readings {
    pub bounds: Bounds,
    /// This says whether the engine put the supervisor under a seccomp filter.
    pub is_filtered: bool,
    /// This says whether the supervisor could kill a child of its own.
    pub can_signal: bool,
}

/// These are the limits of a cgroup. None means that it shows no such limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub memory_bytes: Option<u64>,
    pub millicpus: Option<u64>,
    pub processes: Option<u64>,
}

/// An excerpt holds both ends of a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    pub head: Vec<u8>,
    pub omitted: u64,
    pub tail: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub folder: String,
    /// These are for `--env NAME`, which passes on the client's own value.
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub command: Vec<String>,
    pub folder: String,
    pub user: String,
    pub environment: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

impl From<Malformed> for std::io::Error {
    fn from(_: Malformed) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, "a malformed frame")
    }
}

impl Frame {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![0; 4];
        self.id.put(&mut bytes);
        self.message.put(&mut bytes);
        let length = (bytes.len() - 4) as u32;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        bytes
    }

    /// This returns the frame at the start of `bytes` and its size, or None if it is not all there yet.
    pub fn decode(bytes: &[u8]) -> Result<Option<(Self, usize)>, Malformed> {
        let Some((length, rest)) = bytes.split_first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_FRAME_BYTES {
            return Err(Malformed);
        }
        let Some(mut body) = rest.get(..length) else {
            return Ok(None);
        };
        let (id, message) = Wire::take(&mut body)?;
        if !body.is_empty() {
            return Err(Malformed);
        }
        Ok(Some((Self { id, message }, 4 + length)))
    }
}

impl From<Message> for Frame {
    fn from(message: Message) -> Self {
        Self { id: 0, message }
    }
}

trait Wire: Sized {
    fn put(&self, bytes: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed>;
}

macro_rules! wire_numbers {
    ($($number:ty),*) => {$(
        impl Wire for $number {
            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
                let (number, rest) = bytes.split_first_chunk().ok_or(Malformed)?;
                *bytes = rest;
                Ok(Self::from_le_bytes(*number))
            }
        }
    )*};
}

macro_rules! wire_struct {
    ($name:ident: $($field:ident),*) => {
        impl Wire for $name {
            fn put(&self, bytes: &mut Vec<u8>) {
                $(self.$field.put(bytes);)*
            }

            fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
                Ok(Self { $($field: Wire::take(bytes)?),* })
            }
        }
    };
}

macro_rules! wire_enum {
    ($name:ident: $($tag:literal => $case:ident $(($($field:ident),*))?,)*) => {
        impl Wire for $name {
            fn put(&self, bytes: &mut Vec<u8>) {
                match self {
                    $(Self::$case $(($($field),*))? => {
                        bytes.push($tag);
                        $($($field.put(bytes);)*)?
                    })*
                }
            }

            fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
                match *bytes.split_off_first().ok_or(Malformed)? {
                    $($tag => {
                        $($(let $field = Wire::take(bytes)?;)*)?
                        Ok(Self::$case $(($($field),*))?)
                    })*
                    _ => Err(Malformed),
                }
            }
        }
    };
}

wire_numbers!(i32, u32, u64);
wire_struct!(Excerpt: head, omitted, tail);
wire_struct!(Invocation: arguments, folder, environment);
wire_struct!(Launch: command, folder, user, environment);
wire_struct!(Readings: bounds, is_filtered, can_signal);
wire_struct!(Bounds: memory_bytes, millicpus, processes);
wire_struct!(Session: user, folder, environment);
wire_struct!(FileInfo: name, mode, user, group, size, modified, changed, link, is_foreign);
wire_enum!(FileRequest:
    1 => Describe,
    2 => List(skipped),
    3 => Read(offset, length),
    4 => Write(chunk, is_first),
    5 => Put(info, chunk, is_first),
    6 => Remove,
);
wire_enum!(Message:
    1 => Ready(readings),
    2 => Failed(reason),
    3 => Exec(command, kept_bytes),
    4 => Kill,
    5 => Done(exit_code, stdout, stderr),
    6 => Reclaim(path),
    7 => Finish,
    8 => MeasureDeleted,
    9 => Count(count),
    10 => Docker(invocation),
    11 => Launch(launch),
    12 => WantStdin,
    13 => Stdin(chunk),
    14 => Stdout(chunk),
    15 => Stderr(chunk),
    16 => Exit(code),
    17 => MeasureMemory,
    18 => CountThreads,
    19 => ReadBounds,
    20 => Bounds(bounds),
    21 => RealPaths(paths),
    22 => Identify(paths),
    23 => Identities(files),
    30 => Follow,
    31 => Printed(stdout, stderr),
    60 => Enter(session),
    61 => EndProcesses,
    62 => File(is_users, path, request),
    63 => Listing(files, has_more),
    64 => Errno(number),
);

impl Wire for bool {
    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.push(u8::from(*self));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        match bytes.split_off_first() {
            Some(0) => Ok(false),
            Some(1) => Ok(true),
            _ => Err(Malformed),
        }
    }
}

fn put_slice(slice: &[u8], bytes: &mut Vec<u8>) {
    (slice.len() as u32).put(bytes);
    bytes.extend_from_slice(slice);
}

impl Wire for Vec<u8> {
    fn put(&self, bytes: &mut Vec<u8>) {
        put_slice(self, bytes);
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let length = u32::take(bytes)? as usize;
        Ok(bytes.split_off(..length).ok_or(Malformed)?.to_vec())
    }
}

impl Wire for String {
    fn put(&self, bytes: &mut Vec<u8>) {
        put_slice(self.as_bytes(), bytes);
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        Self::from_utf8(Wire::take(bytes)?).map_err(|_| Malformed)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        (self.len() as u32).put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        // The count is not trusted with an allocation: the list grows as its items prove to be there.
        let mut items = Self::new();
        for _ in 0..u32::take(bytes)? {
            items.push(T::take(bytes)?);
        }
        Ok(items)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.is_some().put(bytes);
        self.iter().for_each(|value| value.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        bool::take(bytes)?.then(|| T::take(bytes)).transpose()
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
        self.1.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        Ok((A::take(bytes)?, B::take(bytes)?))
    }
}
