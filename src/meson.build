public_includes = include_directories('../include')
private_includes = [public_includes, include_directories('.')]

library_sources = files(run_command('sh', '-c', 'find . -name "*.c" ! -path "./cli/*" | sort', check: true).stdout().split())
command_sources = files(run_command('sh', '-c', 'find cli -name "*.c" | sort', check: true).stdout().split())

libunspool = static_library('unspool', library_sources, viewer_sources,
  include_directories: private_includes,
  implicit_include_directories: false,
  dependencies: library_deps,
  gnu_symbol_visibility: 'hidden',
)
