library_sources += files(
  'commit.c',
  'engine.c',
  'event_types.c',
  'fill.c',
  'packed_stacks.c',
  'pipeline.c',
  'privacy.c',
  'release.c',
  'repeats.c',
  'summary.c',
  'unwind.c',
)
