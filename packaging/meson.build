# What is installed beside the command and the libraries.
data_folder = get_option('datadir')
docs_folder = data_folder / 'doc/unspool'

install_subdir('../include/unspool', install_dir: get_option('includedir'))
install_subdir('../docs', install_dir: docs_folder, strip_directory: true)
install_subdir('../examples', install_dir: docs_folder)

import('pkgconfig').generate(shared_libunspool,
  description: 'Turns profiler recordings into named call stacks',
  libraries_private: library_deps,
)

foreach shell, path : {
  'bash': 'bash-completion/completions/unspool',
  'zsh': 'zsh/site-functions/_unspool',
  'fish': 'fish/vendor_completions.d/unspool.fish',
}
  install_data('completions/unspool.' + shell, rename: path, install_dir: data_folder)
endforeach

configure_file(
  input: 'unspool.service.in',
  output: 'unspool.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

if not meson.is_cross_build()
  custom_target(
    input: ['manual.py', 'unspool.1.in'],
    output: 'unspool.1',
    command: [find_program('python3'), '@INPUT@', get_option('prefix') / docs_folder, unspool],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
