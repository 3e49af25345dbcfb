//! A command on a real pseudo-terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{self, LocalModes, Winsize};

use crate::support::{install, wait_for};

pub struct Terminal {
    child: Child,
    master: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// This much of the screen has been matched already.
    seen: usize,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        install("image");
        let mut options = File::options();
        let master = options.read(true).write(true).open("/dev/ptmx").unwrap();
        let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
        // SAFETY: the calls take integers, and the descriptor is new, so nothing else owns it.
        let slave = unsafe {
            assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
            File::from_raw_fd(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags))
        };
        let copy = || slave.try_clone().unwrap();
        command.stdin(copy()).stdout(copy()).stderr(copy());
        let control = || {
            rustix::process::setsid()?;
            rustix::process::ioctl_tiocsctty(io::stdin()).map_err(io::Error::from)
        };
        // SAFETY: the closure only makes system calls, once `stdin` has been set up in the parent.
        unsafe {
            drop(io::stdin());
            command.pre_exec(control);
        }
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shown) = (master.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..count]);
            }
        });
        Self {
            child: command.env("TERM", "dumb").spawn().unwrap(),
            master,
            screen,
            seen: 0,
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for this text, after whatever was last waited for.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        self.seen = wait_for(text, || {
            let screen = self.screen.lock().unwrap();
            let mut windows = screen[self.seen..].windows(text.len());
            Some(self.seen + windows.position(|it| it == text.as_bytes())? + text.len())
        });
    }

    pub fn resize(&self, ws_row: u16, ws_col: u16) {
        let (ws_xpixel, ws_ypixel) = (0, 0);
        termios::tcsetwinsize(
            &self.master,
            Winsize {
                ws_row,
                ws_col,
                ws_xpixel,
                ws_ypixel,
            },
        )
        .unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the command, which must leave the terminal as it found it.
    #[track_caller]
    pub fn exits(&mut self, status: i32) {
        let found = wait_for("its end", || self.child.try_wait().unwrap());
        assert_eq!(found.code(), Some(status));
        let modes = termios::tcgetattr(&self.master).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "{}",
                String::from_utf8_lossy(&self.screen.lock().unwrap_or_else(|it| it.into_inner()))
            );
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
