library_sources += files(
  'proc.c',
)
