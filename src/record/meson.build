library_sources += files(
  'attach.c',
  'cpus.c',
  'drain.c',
  'existing.c',
  'held_files.c',
  'live.c',
  'refusal.c',
  'request.c',
  'rings.c',
)
