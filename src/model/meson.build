library_sources += files(
  'event_name.c',
  'filter.c',
  'input.c',
  'private.c',
)
