library_sources += files(
  'rename.c',
  'stitch.c',
  'waits.c',
  'trace/count.c',
  'trace/selection.c',
  'trace/spread.c',
)
