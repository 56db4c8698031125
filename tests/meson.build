# tests/test_units.py runs these.
foreach name : ['base', 'disassembly', 'samplers', 'significance', 'space']
  executable('test_' + name, 'unit/test_@0@.c'.format(name),
    include_directories: private_includes,
    dependencies: [cmocka, library_deps],
    link_with: libunspool,
  )
endforeach
