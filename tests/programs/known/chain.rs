#[inline(never)]
fn leaf<T>() -> u32 {
    let mut x = 1u32;
    for i in 0..200_000_000u32 {
        x = x.wrapping_mul(3).wrapping_add(i);
        unsafe { std::arch::asm!("/* {0:e} */", inout(reg) x) };
    }
    x
}

fn main() {
    println!("{}", leaf::<[u8; 2]>());
}
