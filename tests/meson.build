# tests/test_units.py runs these.
unit_tests = [
  'base',
  'cfi',
  'cgroup',
  'decimal',
  'disassembly',
  'engine',
  'event_name',
  'expression',
  'folded_line',
  'pool',
  'pt_packet',
  'rules',
  'runs',
  'samplers',
  'significance',
  'space',
  'stacks',
]
foreach name : unit_tests
  executable('test_' + name, 'unit/test_@0@.c'.format(name),
    include_directories: private_includes,
    dependencies: [cmocka, library_deps],
    link_with: libunspool,
  )
endforeach
