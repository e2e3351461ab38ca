/// A check makes hundreds of small allocations, and with glibc's allocator they are a seventh of its CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    canaryd::main()
}
