library_sources += files(
  'async_writer.c',
  'gzip.c',
  'json.c',
  'protobuf.c',
  'short_names.c',
  'terminal.c',
)
