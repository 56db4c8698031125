library_sources += files(
  'async_writer.c',
  'gzip.c',
  'json.c',
  'protobuf.c',
  'terminal.c',
)
