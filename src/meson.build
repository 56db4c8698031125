public_includes = include_directories('../include')
private_includes = [public_includes, include_directories('.')]

library_sources = []
foreach folder : ['base', 'encode', 'os', 'model', 'binary', 'source', 'record', 'machine',
                  'unwind', 'symbolize', 'runtime', 'pt',
                  'stacktrace', 'profile', 'transform', 'engine',
                  'analysis', 'sink', 'api', 'cli']
  subdir(folder)
endforeach

# With all of its names, for the command, the tests and the two libraries that are installed.
libunspool = static_library('engine', library_sources, viewer_sources,
  include_directories: private_includes,
  implicit_include_directories: false,
  dependencies: library_deps,
  gnu_symbol_visibility: 'hidden',
)

version_script = meson.current_source_dir() / 'libunspool.map'
shared_libunspool = shared_library('unspool',
  link_whole: libunspool,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)

custom_target(
  input: libunspool,
  output: 'libunspool.a',
  command: [find_program('../scripts/seal-archive'), '@INPUT@', '@OUTPUT@',
            find_program('ar'), find_program('objcopy'), cc.cmd_array()],
  install: true,
  install_dir: get_option('libdir'),
)
