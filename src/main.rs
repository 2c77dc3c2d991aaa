fn main() -> std::process::ExitCode {
    gke_latch::main()
}
