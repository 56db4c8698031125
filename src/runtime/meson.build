library_sources += files(
  'processes.c',
  'runtime.c',
  'runtimes.c',
  'jvm/blobs.c',
  'jvm/instructions.c',
  'jvm/interpreter.c',
  'jvm/jvm.c',
  'jvm/layout.c',
  'jvm/methods.c',
  'jvm/places.c',
  'jvm/scopes.c',
  'jvm/step.c',
)
