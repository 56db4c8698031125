# With -Dlibfuzzer=true these are fuzzers. Otherwise they replay the files that they are given.
fuzz_targets = {}
foreach name : ['binary', 'dwarf', 'heap', 'jvm', 'names', 'python', 'trace', 'tracepoint', 'unwind', 'v8']
  fuzz_targets += {name: [name + '.c']}
endforeach
foreach format : ['perf', 'packed', 'sysprof', 'pmclog', 'pprof', 'perf_script', 'folded']
  fuzz_targets += {format: ['recording.c', '-DFUZZED_FORMAT=@0@_format'.format(format)]}
endforeach
foreach dialect : ['firefox', 'speedscope', 'cpuprofile']
  fuzz_targets += {dialect: ['recording.c', '-DFUZZED_FORMAT=json_format']}
endforeach

fuzz_support = static_library('fuzz', 'fuzz.c', get_option('libfuzzer') ? [] : 'replay.c',
  include_directories: private_includes,
  build_by_default: false,
)
foreach name, target : fuzz_targets
  executable('fuzz_' + name, target[0],
    c_args: target.get(1, []),
    include_directories: private_includes,
    dependencies: library_deps,
    link_whole: [fuzz_support, libunspool],
    link_args: ['-Wl,--wrap=mmap64,--wrap=munmap,--wrap=madvise,--wrap=stat64']
      + ['-Wl,--wrap=budget_for_size,--wrap=trace_budget_of']
      + (get_option('libfuzzer') ? ['-fsanitize=fuzzer'] : []),
  )
endforeach
