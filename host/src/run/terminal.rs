//! This joins the user's terminal to `supervisor terminal` in an attempt's container.

use std::io::{self, IsTerminal};

use anyhow::Result;
use proctor_sandbox::protocol::{PROGRAMS, SUPERVISOR};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Returns the command that calls [`serve`] from the container.
pub fn command() -> Result<String> {
    let program = format!("{PROGRAMS}/{SUPERVISOR} terminal");
    if !is_interactive() {
        return Ok(program);
    }
    let kind = std::env::var("TERM").unwrap_or_else(|_| "xterm".into());
    Ok(format!("TERM={} {program} pty", shlex::try_quote(&kind)?))
}

/// Waits for a session's two connections.
pub async fn accept(listener: &UnixListener) -> io::Result<[UnixStream; 2]> {
    Ok([listener.accept().await?.0, listener.accept().await?.0])
}

/// Serves one session, and returns when its bash or its container has ended.
pub async fn serve(accepted: io::Result<[UnixStream; 2]>) -> Result<()> {
    let [session, sizes] = accepted?;
    let (mut screen, mut keys) = session.into_split();
    let _raw = is_interactive().then(RawMode::enter).transpose()?;
    let input = async {
        let typed = async {
            let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut keys).await;
            keys.shutdown().await
        };
        let _ = tokio::join!(typed, follow_size(sizes));
        std::future::pending().await
    };
    let mut stdout = tokio::io::stdout();
    tokio::select! {
        // A container that is killed resets the connection, and its attempt says why.
        _ = tokio::io::copy(&mut screen, &mut stdout) => Ok(stdout.flush().await?),
        () = input => Ok(()),
    }
}

async fn follow_size(mut container: UnixStream) -> Result<()> {
    let mut changes = signal(SignalKind::window_change())?;
    loop {
        let size = termios::tcgetwinsize(io::stdin())?;
        let fields = [size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel];
        let bytes = fields.map(u16::to_ne_bytes).concat();
        container.write_all(&bytes).await?;
        changes.recv().await;
    }
}

/// While this lives, every key goes to the container, Ctrl-C included.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Result<Self> {
        let usual = termios::tcgetattr(io::stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
