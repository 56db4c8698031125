library_sources += files(
  'arch.c',
  'arena.c',
  'build_id.c',
  'decimal.c',
  'decoder.c',
  'decompress.c',
  'error.c',
  'file.c',
  'hash.c',
  'lines.c',
  'memory.c',
  'notify.c',
  'own_mappings.c',
  'pool.c',
  'ranges.c',
  'sorted.c',
  'stream.c',
  'strings.c',
  'table.c',
  'text.c',
  'vec.c',
  'waiting.c',
  'work.c',
)

# A header and not a flag, so that a new version rebuilds only the files that state it.
configure_file(output: 'version.h', configuration: {'UNSPOOL_VERSION': '"@0@"'.format(meson.project_version())})
