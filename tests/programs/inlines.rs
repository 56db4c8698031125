// Generics, closures and iterators, for comparing debug information with llvm.
#[inline(never)]
fn spin<T>(count: u32) -> u32 {
    let mix = |x: u32, i: u32| unsafe { std::ptr::read_volatile(&(x ^ i)) };
    (0..count).map(|i| i.wrapping_mul(3)).fold(1, mix)
}

fn main() {
    let count = std::env::args().count() as u32 * 100_000_000;
    println!("{}", spin::<[u8; 2]>(count));
}
