library_sources += files(
  'event_name.c',
  'filter.c',
  'frame.c',
  'input.c',
  'name_table.c',
  'private.c',
)
