library_sources += files(
  'processes.c',
  'runtime.c',
  'runtimes.c',
)
