library_sources += files(
  'names.c',
  'profile.c',
  'stacks.c',
  'trust.c',
)
