library_sources += files(
  'build.c',
  'folded.c',
  'functions.c',
  'matcher.c',
  'merge.c',
  'names.c',
  'namesakes.c',
  'narrow.c',
  'privacy.c',
  'profile.c',
  'stacks.c',
  'trust.c',
)
