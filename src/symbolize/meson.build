library_sources += files(
  'elf.c',
  'embedded.c',
  'jit.c',
  'kernel.c',
  'kernel_roles.c',
  'providers.c',
  'returns.c',
  'symbolize.c',
  'table.c',
)
