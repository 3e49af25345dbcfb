//! Makes a process of the test's own try a system call, as a guest that had escaped Wasmtime would.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use crate::support::wait_for;

pub struct Tracee {
    process: libc::pid_t,
    registers: libc::user_regs_struct,
}

impl Tracee {
    /// The process's main thread is waiting for the host, just past a `syscall` instruction.
    pub fn attach(process: u32) -> Self {
        let syscall = format!("/proc/{process}/syscall");
        let is_reading = || fs::read_to_string(&syscall).unwrap().starts_with("0 ");
        wait_for("the process to read", || is_reading().then_some(()));
        let mut tracee = Self {
            process: process as libc::pid_t,
            // SAFETY: the registers are plain integers.
            registers: unsafe { std::mem::zeroed() },
        };
        tracee.resume(libc::PTRACE_ATTACH);
        tracee.registers = tracee.exchange(libc::PTRACE_GETREGS, tracee.registers);
        tracee
    }

    /// Returns the address, which is in the unused part of the stack.
    pub fn store(&self, bytes: &[u8]) -> u64 {
        let memory = File::options()
            .write(true)
            .open(format!("/proc/{}/mem", self.process));
        let address = self.registers.rsp - 1024;
        memory.unwrap().write_all_at(bytes, address).unwrap();
        address
    }

    pub fn call(&self, number: i64, arguments: [u64; 3]) -> i64 {
        let mut registers = self.registers;
        [registers.rdi, registers.rsi, registers.rdx] = arguments;
        (registers.rax, registers.orig_rax) = (number as u64, u64::MAX);
        registers.rip -= 2;
        self.exchange(libc::PTRACE_SETREGS, registers);
        self.resume(libc::PTRACE_SINGLESTEP);
        self.exchange(libc::PTRACE_GETREGS, registers).rax as i64
    }

    fn resume(&self, request: libc::c_uint) {
        // SAFETY: neither call is given a pointer to write through.
        unsafe {
            assert_eq!(libc::ptrace(request, self.process, 0_usize, 0_usize), 0);
            assert_eq!(
                libc::waitpid(self.process, std::ptr::null_mut(), libc::__WALL),
                self.process
            );
        }
    }

    fn exchange(
        &self,
        request: libc::c_uint,
        mut registers: libc::user_regs_struct,
    ) -> libc::user_regs_struct {
        // SAFETY: the kernel reads or writes just this structure.
        let status = unsafe { libc::ptrace(request, self.process, 0_usize, &raw mut registers) };
        assert_eq!(status, 0);
        registers
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        self.exchange(libc::PTRACE_SETREGS, self.registers);
        // SAFETY: the call is given no pointer.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.process, 0_usize, 0_usize) };
    }
}
