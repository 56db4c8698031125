library_sources += files(
  'fields.c',
  'ibs_filter.c',
  'leaks.c',
  'rename.c',
  'runtimes.c',
  'stitch.c',
  'transforms.c',
  'waits.c',
  'trace/count.c',
  'trace/decoder.c',
  'trace/selection.c',
  'trace/spread.c',
)
