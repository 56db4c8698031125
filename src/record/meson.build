library_sources += files(
  'cgroup.c',
  'drain.c',
  'events.c',
  'existing.c',
  'held_files.c',
  'labels.c',
  'live.c',
  'members.c',
  'process.c',
  'request.c',
  'samplers.c',
  'targets.c',
  'tracepoints.c',
  'unfollowed.c',
  'wall_clock.c',
  'bpf/load.c',
  'bpf/python.c',
  'bpf/ring.c',
  'bpf/sampler.c',
  'heap/decode.c',
  'heap/launch.c',
  'heap/listing.c',
  'heap/sampler.c',
  'heap/steps.c',
  'heap/unseen.c',
  'perf/attach.c',
  'perf/cpus.c',
  'perf/decode.c',
  'perf/filter.c',
  'perf/refusal.c',
  'perf/rings.c',
  'perf/sampler.c',
  'perf/shortfall.c',
  'waits/proc.c',
  'waits/sampler.c',
  'waits/timer.c',
)

if libbpf.found()
  bpf_includes = libbpf.get_variable('includedir')
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  bpf_program = custom_target(
    input: 'bpf/program.bpf.c',
    output: 'program.bpf',
    depfile: 'program.bpf.d',
    command: [bpf_clang, '-target', 'bpfel', '-D__TARGET_ARCH_' + bpf_cpu, '-O2', '-g',
              '-Wall', get_option('werror') ? '-Werror' : [], '-fdebug-compilation-dir=.',
              '-I@SOURCE_ROOT@/src', '-idirafter', bpf_includes, '-idirafter', bpf_includes / multiarch,
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  library_sources += custom_target(
    input: ['bpf/embed_object.py', bpf_program],
    output: 'program_object.c',
    command: [find_program('python3', native: true), '@INPUT@', '@OUTPUT@'],
  )
endif

# Where the library of `record --heap` is installed.
heap_folder = get_option('prefix') / get_option('libdir') / 'unspool'
heap_paths = configuration_data()
heap_paths.set_quoted('HEAP_FOLDER', heap_folder)
heap_paths.set_quoted('HEAP_FOLDER_FROM_COMMAND', '..' / get_option('libdir') / 'unspool')
configure_file(output: 'heap_paths.h', configuration: heap_paths)
