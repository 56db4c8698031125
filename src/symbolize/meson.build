library_sources += files(
  'elf.c',
  'embedded.c',
  'jit.c',
  'kernel.c',
  'providers.c',
  'symbolize.c',
  'table.c',
)
