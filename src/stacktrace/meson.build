library_sources += files(
  'converter.c',
  'filter.c',
)
