//! An identity is a user of the image, with the groups that the engine would give it.

use std::ffi::c_long;
use std::{fs, io};

use crate::{sys, user};

/// The C library's own functions would change every thread.
#[cfg(target_arch = "x86_64")]
mod call {
    pub const SETGROUPS: i64 = 116;
    pub const SETRESUID: i64 = 117;
    pub const SETRESGID: i64 = 119;
    pub const SETFSUID: i64 = 122;
    pub const SETFSGID: i64 = 123;
}

#[cfg(target_arch = "aarch64")]
mod call {
    pub const SETGROUPS: i64 = 159;
    pub const SETRESUID: i64 = 147;
    pub const SETRESGID: i64 = 149;
    pub const SETFSUID: i64 = 151;
    pub const SETFSGID: i64 = 152;
}

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

#[derive(Clone, Default)]
pub struct Identity {
    pub user: u32,
    pub group: u32,
    groups: Vec<u32>,
    pub home: String,
}

impl Identity {
    /// `name` is `USER[:GROUP]`, each a name or a number. An empty one is root.
    pub fn of(name: &str) -> io::Result<Self> {
        let (name, group) = name.split_once(':').unwrap_or((name, ""));
        let name = if name.is_empty() { "0" } else { name };
        let account = user::find("/etc/passwd", name).unwrap_or_default();
        let column = |index: usize| account.get(index).map(String::as_str);
        let number = |text: &str| {
            let unknown = |_| io::Error::other(format!("the image has no user or group {text}"));
            text.parse::<u32>().map_err(unknown)
        };
        let (group, groups) = match (group, user::find("/etc/group", group)) {
            ("", _) => (column(3).unwrap_or("0").into(), groups_of(column(0))),
            (_, Some(row)) => (row[2].clone(), Vec::new()),
            (_, None) => (group.to_owned(), Vec::new()),
        };
        Ok(Self {
            user: number(column(2).unwrap_or(name))?,
            group: number(&group)?,
            groups,
            home: column(5).unwrap_or("/").into(),
        })
    }

    /// The calling thread becomes this user for good.
    pub fn assume(&self) -> io::Result<()> {
        self.set_groups()?;
        set(call::SETRESGID, [self.group; 3])?;
        set(call::SETRESUID, [self.user; 3])
    }

    /// The thread has this user's rights to files and processes during `work`, and root's after it.
    pub fn lend<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let done = self.borrow().and_then(|()| work());
        Self::default().borrow()?;
        // A change of user may open the supervisor to tracing again.
        sys::shield_self()?;
        done
    }

    fn borrow(&self) -> io::Result<()> {
        // Only this call gives root's rights to files back. `setresuid` would reset the id alone.
        set(call::SETFSUID, [0; 3])?;
        self.set_groups()?;
        set(call::SETRESGID, [self.group, 0, 0])?;
        set(call::SETRESUID, [self.user, 0, 0])?;
        set(call::SETFSGID, [self.group, 0, 0])?;
        set(call::SETFSUID, [self.user, 0, 0])
    }

    /// Some rootless engines allow no groups to be set, and root loses nothing by that.
    fn set_groups(&self) -> io::Result<()> {
        // SAFETY: the list has as many groups as the call is told.
        match unsafe { syscall(call::SETGROUPS, self.groups.len(), self.groups.as_ptr()) } {
            -1 if self.user != 0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

fn set(number: c_long, ids: [u32; 3]) -> io::Result<()> {
    let [first, second, third] = ids.map(c_long::from);
    // SAFETY: each of these calls takes only numbers.
    match unsafe { syscall(number, first, second, third) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn groups_of(name: Option<&str>) -> Vec<u32> {
    let table = fs::read_to_string("/etc/group").unwrap_or_default();
    let group = |line: &str| {
        let mut columns = line.split(':').skip(2);
        let number = columns.next()?.parse().ok()?;
        let is_member = columns.next()?.split(',').any(|it| Some(it) == name);
        is_member.then_some(number)
    };
    table.lines().filter_map(group).collect()
}
