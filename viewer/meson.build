# The script runs on the build machine and writes plain C, so this holds in a cross build too.
viewer_sources = custom_target('assets',
  input: 'embed.py',
  output: 'assets.c',
  depfile: 'assets.d',
  command: [find_program('python3', native: true), '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
)
