//! All the code that is generated from the interface.

pub mod agent {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "agent",
        imports: { default: async | trappable },
        exports: { default: async },
    });
}

pub mod grader {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "grader",
        additional_derives: [serde::Serialize, serde::Deserialize],
        exports: { default: async },
    });
}
