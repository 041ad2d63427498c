fn main() -> std::process::ExitCode {
    clustering::run()
}
