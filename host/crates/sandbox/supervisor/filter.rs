//! The supervisor adds a seccomp filter on top of the engine's own, which no process can take off.
//!
//! It refuses each way to claim disk space faster than it can be written, since the host only
//! measures the disk now and then.

use std::io;

use crate::sys::{self, Instruction};

#[cfg(target_arch = "x86_64")]
mod native {
    pub const ARCHITECTURE: u32 = 0xc000_003e;
    pub const FALLOCATE: u32 = 285;
    pub const IOCTL: u32 = 16;
}

#[cfg(target_arch = "aarch64")]
mod native {
    pub const ARCHITECTURE: u32 = 0xc000_00b7;
    pub const FALLOCATE: u32 = 47;
    pub const IOCTL: u32 = 29;
}

const IO_URING_SETUP: u32 = 425;
/// This is the first number of x32's calls, which share x86-64's architecture.
const X32_CALLS: u32 = 0x4000_0000;
/// `FS_IOC_RESVSP`, `FS_IOC_RESVSP64` and `FS_IOC_ZERO_RANGE` are `fallocate` by other names.
const RESERVING_IOCTLS: [u32; 3] = [0x4030_5828, 0x4030_582a, 0x4030_5839];
const ENOSYS: u32 = 38;
const EOPNOTSUPP: u32 = 95;

pub fn install() -> io::Result<()> {
    // These are offsets in `seccomp_data`.
    let (number, architecture, second_argument) = (0, 4, 24);
    let load = |offset| Instruction(0x20, 0, 0, offset);
    let if_equal = |value| Instruction(0x15, 0, 1, value);
    let unless_equal = |value| Instruction(0x15, 1, 0, value);
    let if_at_least = |value| Instruction(0x35, 0, 1, value);
    let refuse = |errno: u32| Instruction(0x06, 0, 0, 0x0005_0000 | errno);
    let allow = || Instruction(0x06, 0, 0, 0x7fff_0000);

    let mut program = vec![load(architecture)];
    program.extend([unless_equal(native::ARCHITECTURE), refuse(ENOSYS)]);
    program.push(load(number));
    program.extend([if_at_least(X32_CALLS), refuse(ENOSYS)]);
    program.extend([if_equal(IO_URING_SETUP), refuse(ENOSYS)]);
    // On this error the C library writes the blocks instead.
    program.extend([if_equal(native::FALLOCATE), refuse(EOPNOTSUPP)]);
    program.extend([unless_equal(native::IOCTL), allow()]);
    program.push(load(second_argument));
    for request in RESERVING_IOCTLS {
        program.extend([if_equal(request), refuse(EOPNOTSUPP)]);
    }
    program.push(allow());
    sys::add_seccomp_filter(&program)
        .map_err(|error| io::Error::other(format!("cannot add a seccomp filter: {error}")))
}
