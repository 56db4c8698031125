library_sources += files(
  'elf.c',
  'embedded.c',
  'jit.c',
  'kernel.c',
  'providers.c',
  'returns.c',
  'symbolize.c',
  'table.c',
)
