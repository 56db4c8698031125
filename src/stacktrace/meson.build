library_sources += files(
  'filter.c',
  'tracer.c',
)
