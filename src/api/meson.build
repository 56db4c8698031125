library_sources += files(
  'api.c',
  'bus_error.c',
  'live.c',
  'maps.c',
  'output.c',
  'pack.c',
  'read.c',
  'recording.c',
  'stacktrace.c',
  'symbolize.c',
  'symbolizer.c',
  'unwind.c',
)
