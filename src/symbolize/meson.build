library_sources += files(
  'module_names.c',
  'packed_names.c',
  'symbolize.c',
)
