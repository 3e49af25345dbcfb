//! jco's components import `wasi:http` whether or not they use it.

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use crate::support::{Desk, repository};

/// The start of a request, in the shape and at the version that jco imports.
const WIT: &str = "
    package test:http;
    world importer {
        include proctor:eval/agent@1.1.0;
        import wasi:http/outgoing-handler@0.2.10;
    }
    package wasi:http@0.2.10 {
        interface types {
            resource fields { constructor(); }
            resource outgoing-request { constructor(headers: fields); }
        }
        interface outgoing-handler {
            use types.{outgoing-request};
            handle: func(request: outgoing-request);
        }
    }";

fn component(body: &str) -> Vec<u8> {
    let mut module = wat::parse_str(format!(
        r#"(module
        (import "wasi:http/types@0.2.10" "[constructor]fields" (func $fields (result i32)))
        (import "wasi:http/types@0.2.10" "[constructor]outgoing-request" (func $request (param i32) (result i32)))
        (import "wasi:http/outgoing-handler@0.2.10" "handle" (func $handle (param i32)))
        (memory (export "memory") 1)
        (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
        (func (export "run") (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
            {body}
            (i32.const 0)))"#
    ))
    .unwrap();
    let mut resolve = Resolve::new();
    resolve.push_path(repository("wit")).unwrap();
    let package = resolve.push_str("importer.wit", WIT).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .unwrap();
    ComponentEncoder::default()
        .module(&module)
        .unwrap()
        .encode()
        .unwrap()
}

#[test]
fn a_component_that_imports_http_links_and_gets_nothing() {
    let desk = Desk::with_capsule();
    let run = |body| {
        desk.write("agent.wasm", component(body));
        desk.run(&["--level", "easy", "--agent", "agent.wasm"])
            .ok()
            .attempt()
    };
    assert_eq!(run("")["ending"], "finished");
    let checked = desk.proctor(&["plugin", "check", "agent.wasm"]).ok();
    assert!(
        checked.stdout.contains("WASI       http"),
        "{}",
        checked.stdout
    );

    let tried = run("(call $handle (call $request (call $fields)))");
    assert_eq!(tried["ending"], "agent-error");
    let detail = tried["detail"].as_str().unwrap();
    assert!(
        detail.starts_with("denied: a plugin has no wasi:http"),
        "{detail}"
    );
}
