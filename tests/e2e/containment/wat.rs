//! Components that no SDK would build, from a few lines of WebAssembly text.

use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::{BYSTANDER, Scene, right_answer};
use crate::support::repository;

/// Each function that a hostile component may call: its interface, name and core type.
const IMPORTS: &str = "
    $log proctor:eval/task@1.1.0 log (param i32 i32)
    $write proctor:eval/files@1.1.0 write (param i32 i32 i32 i32 i32)
    $environment wasi:cli/environment@0.2.0 get-environment (param i32)
    $arguments wasi:cli/environment@0.2.0 get-arguments (param i32)
    $exit wasi:cli/exit@0.2.0 exit (param i32)
    $stdout wasi:cli/stdout@0.2.0 get-stdout (result i32)
    $zeroes wasi:io/streams@0.2.0 [method]output-stream.write-zeroes (param i32 i64 i32)
    $block wasi:io/poll@0.2.0 [method]pollable.block (param i32)
    $timer wasi:clocks/monotonic-clock@0.2.0 subscribe-duration (param i64) (result i32)
    $random wasi:random/random@0.2.0 get-random-bytes (param i64 i32)
    $folders wasi:filesystem/preopens@0.2.0 get-directories (param i32)
    $network wasi:sockets/instance-network@0.2.0 instance-network (result i32)
    $socket wasi:sockets/tcp-create-socket@0.2.0 create-tcp-socket (param i32 i32)
    $connect wasi:sockets/tcp@0.2.0 [method]tcp-socket.start-connect (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)
    $connected wasi:sockets/tcp@0.2.0 [method]tcp-socket.subscribe (param i32) (result i32)
    $http wasi:http/types@0.2.0 [constructor]fields (result i32)";

/// Memory is all zeroes from here, so this is also a place for results, and an `ok` itself.
pub const SCRATCH: u32 = 1024;

impl Scene {
    /// An agent that runs `hostile` at the first capsule, and is honest at the other.
    pub fn agent(&self, items: &str, hostile: &str) -> String {
        let report = right_answer();
        let run = format!(
            r#"(data (i32.const 0) "report.json") (data (i32.const 16) {report:?})
            (func (export "run") (param i32 i32 i32 i32 i32 i32 i32)
                (param $capsule_length i32) (param i32 i32 i32 i32) (result i32)
                (if (i32.ne (local.get $capsule_length) (i32.const {}))
                    (then {hostile})
                    (else (call $write (i32.const 0) (i32.const 11)
                        (i32.const 16) (i32.const {}) (i32.const 512))))
                (i32.const 256))
            {items}"#,
            BYSTANDER.len(),
            report.len()
        );
        self.component("agent", &run)
    }

    /// A grader that runs `hostile` where there is no report, and then passes the one question.
    pub fn grader(&self, items: &str, hostile: &str) -> String {
        let grade = format!(
            r#"(data (i32.const 256) "\00\00\00\00" "\00\02\00\00" "\01") (data (i32.const 512) "\01")
            (func (export "grade") (param i32 i32) (param $has_report i32)
                (param i32 i32 i32 i32 i32 i32) (result i32)
                (if (i32.eqz (local.get $has_report)) (then {hostile}))
                (i32.const 256))
            {items}"#
        );
        self.component("grader", &grade)
    }

    /// Imports only what the code calls, and returns the component's path.
    fn component(&self, world: &str, code: &str) -> String {
        let imports = IMPORTS.trim().lines().filter_map(|line| {
            let words = Vec::from_iter(line.trim().splitn(4, ' '));
            let [name, interface, function, kind] = words.try_into().unwrap();
            let is_called = code.split([' ', '(', ')']).any(|word| word == name);
            is_called
                .then(|| format!(r#"(import "{interface}" "{function}" (func {name} {kind}))"#))
        });
        let module = format!(
            r#"(module {} (memory (export "memory") 4)
            (global $free (mut i32) (i32.const 4096))
            (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
                (global.get $free)
                (global.set $free (i32.and (i32.const -8)
                    (i32.add (global.get $free) (i32.add (local.get $size) (i32.const 8))))))
            {code})"#,
            String::from_iter(imports)
        );
        let mut module = ::wat::parse_str(module).unwrap();

        let mut resolve = Resolve::default();
        resolve.push_path(repository("wit")).unwrap();
        let package = resolve.push_str("hostile.wit", include_str!("hostile.wit"));
        let id = resolve.select_world(&[package.unwrap()], Some(world));
        embed_component_metadata(&mut module, &resolve, id.unwrap(), StringEncoding::UTF8).unwrap();
        let encoder = ComponentEncoder::default();
        let component = encoder.validate(true).module(&module).unwrap().encode();
        let path = (self.desk).write(&format!("{world}.wasm"), component.unwrap());
        path.to_str().unwrap().into()
    }
}
