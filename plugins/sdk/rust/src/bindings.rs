//! The generated bindings. They are public only for the export macros.

// An export takes the fields of its record as separate arguments.
#![allow(clippy::too_many_arguments)]

pub mod agent {
    wit_bindgen::generate!({
        path: "wit",
        world: "agent",
        pub_export_macro: true,
        export_macro_name: "export_agent_world",
        additional_derives: [PartialEq],
    });

    pub use crate::agent::run;
}

pub mod grader {
    wit_bindgen::generate!({
        path: "wit",
        world: "grader",
        pub_export_macro: true,
        export_macro_name: "export_grader_world",
    });

    pub use crate::grader::grade;
}

pub(crate) use agent::proctor::eval as host;
