cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach source : run_command('sh', '-c', 'ls unit/test_*.c 2>/dev/null; true', check: true).stdout().split()
    executable(import('fs').stem(source), source,
      include_directories: private_includes,
      dependencies: [cmocka, library_deps],
      link_with: libunspool,
    )
  endforeach
endif
