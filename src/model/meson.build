library_sources += files(
  'budget.c',
  'clock.c',
  'event_name.c',
  'filter.c',
  'frame.c',
  'input.c',
  'name_table.c',
  'patterns.c',
  'private.c',
  'wall_time.c',
)
