library_sources += files(
  'drain.c',
  'existing.c',
  'held_files.c',
  'live.c',
  'request.c',
  'perf/attach.c',
  'perf/cpus.c',
  'perf/refusal.c',
  'perf/rings.c',
)
