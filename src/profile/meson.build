library_sources += files(
  'build.c',
  'merge.c',
  'names.c',
  'privacy.c',
  'profile.c',
  'stacks.c',
  'trust.c',
)
