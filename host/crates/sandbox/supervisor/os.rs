//! Several of the supervisor's roles read arguments and paths as text.

pub fn to_text(text: std::ffi::OsString) -> String {
    text.to_string_lossy().into_owned()
}
