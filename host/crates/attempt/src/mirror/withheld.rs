//! A change that is withheld does not reach the tests.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A folder stands for all that is in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Withheld {
    /// This says why the tests did not get the change.
    pub reason: WithheldReason,
    /// The agent changed this path.
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum WithheldReason {
    /// An interpreter, a shell or a test runner would run or obey it as it starts.
    Hook,
    /// It is under one of the verifier's own folders.
    VerifierFolder,
    /// It is a link that leads nowhere, to the tests' own files, or out of an artifact.
    Link,
    /// It would be found before a program or a library of the image's, or of the tests'.
    Shadowing,
    /// It changes or removes a program or a library that the image had.
    Replaced,
    /// It is compiled code, or the state of a package manager, which the tests would trust.
    Cache,
}

impl fmt::Display for WithheldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
