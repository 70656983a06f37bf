#[global_allocator]
static ALLOCATOR: rota::sys::pages::Allocator = rota::sys::pages::Allocator;

fn main() -> std::process::ExitCode {
    rota::cli::main()
}
