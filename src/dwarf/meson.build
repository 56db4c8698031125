library_sources += files(
  'abbrev.c',
  'cfi.c',
  'cfi_program.c',
  'entry_ranges.c',
  'expression.c',
  'form.c',
  'functions.c',
  'index.c',
  'lines.c',
  'package.c',
  'related.c',
  'unit.c',
)
