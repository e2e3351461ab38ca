fn main() -> std::process::ExitCode {
    canaryd::main()
}
