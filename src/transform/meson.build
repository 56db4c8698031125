library_sources += files(
  'rename.c',
  'stitch.c',
  'transforms.c',
  'waits.c',
  'trace/count.c',
  'trace/decoder.c',
  'trace/selection.c',
  'trace/spread.c',
)
