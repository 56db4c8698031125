# It goes into programs that know nothing of it, so it is never instrumented. Its speed, and that
# its own frames stay out of stacks, depend on tail calls.
heap_preload = []
if host_machine.cpu_family() in ['x86_64', 'aarch64'] and cc.has_header('gnu/libc-version.h')
  heap_preload = shared_library('unspool-heap',
    files('blocks.c', 'malloc.c', 'operators.c', 'process.c', 'ring.c', 'sample.c', 'stack.c'),
    include_directories: private_includes,
    dependencies: [dependency('threads'), dependency('dl')],
    # Any other model of thread-local storage may call malloc().
    c_args: ['-ftls-model=initial-exec', '-fno-sanitize=all', '-fno-builtin-malloc', '-fno-builtin-calloc',
             '-fasynchronous-unwind-tables', '-fno-stack-protector', '-Wp,-U_FORTIFY_SOURCE'],
    link_args: '-Wl,-z,now',
    gnu_symbol_visibility: 'hidden',
    override_options: ['optimization=2', 'b_sanitize=none', 'b_coverage=false'],
    install: true,
    install_dir: get_option('libdir') / 'unspool',
  )
endif
