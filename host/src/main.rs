fn main() -> std::process::ExitCode {
    proctor::main()
}
