fn main() -> std::process::ExitCode {
    csr_warden::cli::main()
}
