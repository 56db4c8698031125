library_sources += files(
  'proc.c',
  'process_memory.c',
)
