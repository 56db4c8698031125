library_sources += files(
  'commit.c',
  'engine.c',
  'event_types.c',
  'fill.c',
  'flush.c',
  'modules.c',
  'pipeline.c',
  'repeats.c',
  'stack_filter.c',
  'tasks.c',
  'unwind.c',
  'warnings.c',
)
